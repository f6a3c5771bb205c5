"""What holds of each of Ponder's own parsers, whatever the text.

`--hypothesis-profile fuzz` tries a hundred times as many texts, and new ones each time.
"""

import ast
import csv
import json
from contextlib import suppress
from fractions import Fraction
from io import StringIO

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from ponder.errors import PonderError
from ponder.models.failures import MAX_RETRY_AFTER_SECONDS, retry_after
from ponder.models.replies.fragments import Fragments
from ponder.models.replies.reader import Unusable, read_reply
from ponder.models.replies.scanner import scan
from ponder.models.replies.sections import sections
from ponder.reasoning.fields import TextReply
from ponder.reasoning.grading.matching.answers import matches, normalise, split_confidence
from ponder.reasoning.grading.matching.numerals import NUMBER, spelled, value
from ponder.reasoning.move import MoveReply
from ponder.reasoning.plans.draft import Draft
from ponder.reasoning.plans.references import Resolver, near_misses, steps_named_in
from ponder.reasoning.plans.reply import ToolPlanReply
from ponder.reasoning.stages.deliberation.answer import AnswerReply
from ponder.reasoning.stages.deliberation.critic import CritiqueReply
from ponder.reasoning.stages.deliberation.thought import ThoughtReply
from ponder.reasoning.stages.plain import PlainReply
from ponder.reasoning.stages.program import code_in
from ponder.reasoning.stages.tree import ProposalsReply, ScoreReply
from ponder.records.schemas.parameters import fit_arguments, parameters_schema
from ponder.records.text import storable
from ponder.records.tools import ToolInfo
from ponder.tools.sandbox.program import WatchedProgram
from ponder.tools.sandbox.steps import steps_of
from ponder_service.bulk.eval.marks.expected import accepted_answers
from ponder_service.bulk.files.reader import read_table


def texts(*pieces, most=20):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def values(leaves, keys):
    def holding(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4)

    return st.recursive(leaves, holding, max_leaves=10)


MARKS = [*"{}[]()\"'\\:,.\n\r\t `*_#-<>/&!=$%", "a", "7", "é", "😀", "²", "٣", "“", "”"]
UNSTORABLE = ["\x00", "\ud83d", "\\ud83d", "\\u0000", "NaN", "1e999"]
FIELDS = [
    *("answer", "reasoning", "confidence", "citations", "verdict", "issues", "thoughts", "score"),
    *("goal", "steps", "id", "description", "parameters", "dependencies", "tool", "result"),
    *("name", "value", "action", "arguments", "final_answer", "content", "tool_calls", "function"),
]
LABELS = ["Thought: ", "\nAction: ", "\nAction Input: ", "\nFinal Answer: ", "\nConfidence: "]
WRAPPERS = ["<think>", "</think>", "```json\n", "```yaml\n", "\n```", "<answer>", "</answer>"]
OPENINGS = ['{"answer": "', '{"reasoning": ', "{goal: ", "steps:\n- ", "answer: ", "find(", '"}']
SOUP = texts(*MARKS, *UNSTORABLE, *LABELS, *WRAPPERS, *OPENINGS, "null", "true", "/*", "*/", "b'")
PHRASES = texts(*MARKS, "word", " and ", most=12).map(lambda text: f"A{text}z")
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
JSON = values(SCALARS | PHRASES, PHRASES)
LOOSE = values(SCALARS | st.floats() | SOUP | st.just("find"), st.sampled_from(FIELDS))
SHAPES = [
    *(ThoughtReply, ToolPlanReply, CritiqueReply, AnswerReply, PlainReply),
    *(ProposalsReply, ScoreReply, MoveReply, TextReply),
]
REPLIES = SOUP | st.builds(
    lambda write, fields: write(fields),
    st.sampled_from([json.dumps, repr, lambda fields: json.dumps(fields).replace('"', "")]),
    st.dictionaries(st.sampled_from(FIELDS), LOOSE, max_size=6),
)


@given(REPLIES, st.sampled_from(["stop", "length"]))
def test_any_reply_gives_a_value_that_can_be_stored_or_a_cause(text, ending):
    for shape in SHAPES:
        try:
            read = read_reply(text, ending, shape).model_dump()
        except Unusable as error:
            read = error.message
        assert storable(read) == read


@given(st.lists(st.dictionaries(PHRASES, JSON, min_size=1, max_size=3), max_size=3))
def test_the_scanner_finds_each_object_among_prose_and_drops_only_the_thinking(objects):
    text = "".join(f"Here is one: {json.dumps(each)}\n" for each in objects)
    found = scan(f'<think>Or {{"a": 1}}?</think>{text}')
    assert (found.values, found.text, found.unclosed) == (objects, text, [])


@given(
    st.dictionaries(st.sampled_from(["goal", "steps", "rationale"]), PHRASES, min_size=1),
    st.sampled_from(["{}: {}\n", "**{}:** {}\n\n", "## {}\n{}\n"]),
)
def test_sections_give_back_the_words_under_each_label(fields, form):
    text = "".join(form.format(name.title(), body) for name, body in fields.items())
    read = sections(text, {name.title(): name for name in fields}.get)
    assert {name: body.split() for name, body in read.items()} == {
        name: body.split() for name, body in fields.items()
    }


MOVES = [
    lambda given: f"Thought: So.\nAction: find\nAction Input: {json.dumps(given)}",
    lambda given: f"Action: find\nAction Input: ```json\n{json.dumps(given, indent=2)}\n```",
    lambda given: json.dumps({"thought": "So.", "action": "find", "arguments": given}),
    lambda given: f"<tool_call>{json.dumps({'name': 'find', 'arguments': given})}</tool_call>",
    lambda given: json.dumps(
        {"content": "", "tool_calls": [{"name": "find", "arguments": json.dumps(given)}]}
    ),
]


@given(st.dictionaries(PHRASES, JSON, max_size=3), st.sampled_from(MOVES))
@example({"code": "```python\nprint(1)\n```"}, MOVES[1])
def test_an_action_keeps_its_arguments_in_any_form(arguments, write):
    [action] = read_reply(write(arguments), "stop", MoveReply).actions
    assert (action.tool, action.arguments) == ("find", arguments)


def relayed(reply, sizes, *, may_be_prose=True):
    fragments, start = Fragments(may_be_prose), 0
    for size in [*sizes, len(reply)]:
        fragments.append(reply[start : (start := start + size)])
        yield fragments.answer()


SIZES = st.lists(st.integers(1, 12), min_size=10, max_size=30)
OPENING = "The two ways compare as follows, row by row. "
ANSWERS = [
    lambda text: json.dumps({"answer": text, "confidence": 0.9}),
    lambda text: json.dumps({"reasoning": text, "answer": text}, ensure_ascii=False, indent=2),
    lambda text: f"<think>Hm.</think>\n```json\n{json.dumps({'answer': text})}\n```",
    lambda text: f"Final Answer: {text}\n\n**Confidence:** 0.9",
    lambda text: f"{OPENING}{text}\n\nConfidence: 0.9",
]


@given(st.lists(PHRASES, min_size=1, max_size=6).map(" ".join), st.sampled_from(ANSWERS), SIZES)
def test_what_is_relayed_is_a_start_of_the_final_answer(text, write, sizes):
    with suppress(Unusable):
        answer, _ = split_confidence(read_reply(write(text), "stop", PlainReply).answer)
        assert all(map(answer.startswith, relayed(write(text), sizes)))


@given(st.lists(PHRASES, min_size=1, max_size=6).map(" ".join), SIZES)
def test_what_is_relayed_of_a_move_is_a_start_of_its_answer(text, sizes):
    reply = f"Thought: So.\nFinal Answer: {text}\nConfidence: 0.9"
    answer = read_reply(reply, "stop", MoveReply).answer
    assert all(map(answer.startswith, relayed(reply, sizes, may_be_prose=False)))


@given(st.sampled_from(["", OPENING, *OPENINGS, *LABELS]), SOUP, SIZES)
def test_nothing_that_is_relayed_is_taken_back_or_cannot_be_stored(opening, text, sizes):
    sent = ""
    for answer in relayed(opening + text, sizes):
        assert answer.startswith(sent)
        assert storable(sent := answer) == answer


REFERENCES = texts("$", "${", "{{", "}}", "}", "1", "step_2", ".a", "[0]", "[9]", " ", "٣", "$1$")
FIND = ToolInfo(
    name="find", description="", parameters={}, kind="http", safety="read", approval=False
)


@given(st.lists(st.sampled_from(["a", "two words", "é", 0]), max_size=5), JSON, st.data())
def test_a_reference_finds_the_value_at_its_path(path, found, data):
    result = found
    for key in reversed(path):
        result = {key: result} if key else [result]
    target = "1" + "".join(f".{key}" if key else "[0]" for key in path)
    written = data.draw(st.sampled_from([f"${target}$", f"${{{target}}}", f"{{{{ {target} }}}}"]))
    assert Resolver({"1": result}).resolve([written]) == [found]
    assert list(steps_named_in(written, ["1"])) == ["1"]
    assert not list(near_misses(written, ["1"]))


@given(REFERENCES, values(SCALARS, st.just("a")))
def test_any_text_is_resolved_or_says_what_it_lacks(text, result):
    try:
        resolved = Resolver({"1": result, "2": result}).resolve(text)
    except LookupError as error:
        resolved = type(error)
    names_a_step = {"1", "2"} & set(steps_named_in(text, ["1", "2"]))
    assert resolved == text or names_a_step
    assert resolved not in (KeyError, IndexError)


IDS = st.sampled_from(["", "1", "2", "Step 2", "#3", 1, None])
STEPS = st.fixed_dictionaries(
    {"description": st.just("Do it."), "id": IDS, "dependencies": st.lists(IDS, max_size=3)},
    optional={"tool": LOOSE, "action": PHRASES, "parameters": REFERENCES | LOOSE},
)


@given(st.lists(STEPS, min_size=1, max_size=5))
def test_any_plan_that_is_read_has_steps_that_can_run_in_order(steps):
    with suppress(Unusable):
        reply = read_reply(json.dumps({"goal": "Win.", "steps": steps}), "stop", ToolPlanReply)
        draft, earlier = Draft(reply, [FIND], []), set()
        assert all(draft.defects)
        for step in draft.steps():
            assert step.id not in earlier
            assert earlier.issuperset(step.dependencies)
            earlier.add(step.id)


KEYWORDS = ["type", "properties", "required", "items", "anyOf", "$ref", "$defs", "enum", "a"]
SCHEMAS = st.dictionaries(
    st.sampled_from(KEYWORDS),
    values(
        st.sampled_from([True, None, 1, "a", "int", "string", "any", "#/$defs/a", "#"]),
        st.sampled_from(KEYWORDS),
    ),
    max_size=3,
)


@given(SCHEMAS, SCHEMAS, SOUP | st.fixed_dictionaries({"a": SOUP | SCALARS}))
@example({"required": [[]]}, {"required": True}, "")
def test_any_tools_schema_and_arguments_are_mended_or_refused(outer, inner, arguments):
    with suppress(ValueError):
        schema = parameters_schema({"properties": {"a": inner}} | outer)
        assert isinstance(fit_arguments(schema, arguments), dict)


@given(st.fractions(-(10**12), 10**12, max_denominator=10**6))
def test_a_number_that_is_spelled_reads_back_as_itself(amount):
    assert value(NUMBER.fullmatch(spelled(amount))) == amount


@given(
    st.decimals(-(10**9), 10**9, places=2),
    st.sampled_from(["{}", "{:,}", "The answer is {}.", "\\boxed{{{}}}", "So it is **{:,}**."]),
)
def test_a_number_matches_itself_in_any_form_and_never_the_next(amount, form):
    assert matches(form.format(amount), spelled(Fraction(amount)))
    assert not matches(form.format(amount), str(amount + 1))


GRADED = texts(
    *MARKS, "0", "1/3", "e9", "½", "\\boxed{", "\\frac{", "answer is ", " or ", "yes", "ß"
)


@given(GRADED, GRADED)
def test_answers_with_one_normal_form_match_each_other(first, second):
    alike = bool(normalise(first)) and normalise(first) == normalise(second)
    assert matches(first, second) >= alike <= matches(second, first)


CODE = texts(
    *("a = 'é'", "a += 1", "f(a)", "def f(a):", "@f\n", "if a:", "(", ")", "'''", "# é"),
    *("\n", "\n", "\n    ", "; ", "\\\n", "\r\n", "\x0c", "\x00", "\ufeff"),
    most=8,
)


@given(CODE)
def test_each_statement_of_a_program_is_cut_out_whole(code):
    program = WatchedProgram(code, trace=True)
    for statement in program.statements:
        assert ast.dump(ast.parse(statement.code).body[0]) == ast.dump(statement.node)
    assert len(steps_of(program.statements, {})) == len(program.statements)


@given(texts("a = 1", "\n", "\nif a:\n    b = '`'", " # {}"), st.data())
def test_a_program_is_found_in_any_wrapping(lines, data):
    code = f"a = 0{lines}".strip()
    forms = [
        f"So:\n```python\n{code}\n```\nDone.",
        f"<code>{code}</code>",
        json.dumps({"code": code}),
    ]
    assert code_in(data.draw(st.sampled_from([code, *forms]))) == code


@given(texts(*"19.-e: ,", "nan", "inf", "Tue, 29 Dec ", "2026 ", "07:00:00 ", "+99", "9" * 20))
@example(f"Tue, 29 Dec 07:00:00 {'9' * 20}")
def test_any_retry_after_is_a_wait_within_the_limit(text):
    for name in ("retry-after", "retry-after-ms"):
        assert 0 <= retry_after({name: text}, f"retry in {text}s") <= MAX_RETRY_AFTER_SECONDS


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(name, text):
        (folder / name).write_bytes(text.encode())
        return read_table(folder / name)

    return read


def as_table(rows, **dialect):
    writer = csv.DictWriter(text := StringIO(), list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


FILES = [
    ("q.csv", as_table),
    ("q.csv", lambda rows: as_table(rows, delimiter=";", quoting=csv.QUOTE_ALL)),
    ("q.tsv", lambda rows: as_table(rows, delimiter="\t")),
    ("q.jsonl", lambda rows: "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)),
    ("q.json", lambda rows: json.dumps({"data": rows}, indent=2)),
]
CELLS = PHRASES.map(lambda text: text.replace("\r", ""))


@given(st.lists(CELLS, min_size=1, max_size=4), st.booleans(), st.sampled_from(FILES))
def test_queries_that_are_saved_in_any_format_are_read_back(read, queries, has_ids, file):
    name, write = file
    assume(name != "q.tsv" or not any("\n" in query and "\t" in query for query in queries))
    rows = [({"id": str(n)} if has_ids else {}) | {"query": q} for n, q in enumerate(queries)]
    assert [row.cells for row in read(name, write(rows)).rows] == rows


@given(
    st.sampled_from(["q.csv", "q.tsv", "q.txt", "q.json", "q.yaml"]),
    st.sampled_from(["", "query\n", "id,query\n", "sep=", "id\tquery\n", '{"query": ', '{"a": [']),
    texts(*MARKS, "\x00", "\ufeff", "\x85", "query", '"query"', '"messages"', "NaN", "\\ud83d"),
)
def test_any_file_gives_queries_or_a_cause(read, name, start, rest):
    with suppress(PonderError):
        assert all(row.query for row in read(name, start + rest).rows)


@given(st.lists(PHRASES, min_size=1, max_size=4, unique=True), st.sampled_from([json.dumps, repr]))
def test_a_list_of_accepted_answers_is_read_back(answers, write):
    assert accepted_answers(write(answers)) == answers


@given(SOUP | LOOSE)
def test_any_cell_gives_accepted_answers_or_a_cause(cell):
    with suppress(ValueError):
        assert all(accepted_answers(cell))
