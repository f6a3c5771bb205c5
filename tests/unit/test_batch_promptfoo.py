"""YAML, and promptfoo's tests."""

import json
from pathlib import Path

import pytest
import yaml

from ponder.errors import PonderError
from ponder_service.bulk.batch.items import make_items, unapplied_settings
from ponder_service.bulk.files import promptfoo, yaml_values
from ponder_service.bulk.files.reader import read_table

CONFIG = """\
description: tests
providers: [openai:gpt-4o-mini]
tests:
  - description: Peru
    vars: {country: Peru, city: Lima}
    assert:
      - {type: icontains, value: "{{city}}"}
  - vars: {country: Chile, tone: Kindly}
    options: {disableDefaultAsserts: True}
prompts:
  - "{{ tone }}: the capital of {{country}}?"
defaultTest:
  vars: {tone: Briefly}
  assert:
    - type: not-contains
      value: sorry
"""
TESTS = [
    {"vars": {"question": "Peru?"}, "assert": [{"type": "equals", "value": "Lima"}]},
    {"vars": {"question": "Six squared?", "__expected": 36}},
]
TEST = "tests: [{vars: {query: Hi}}]\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, name="t.yaml", **options):
    Path(name).write_text(text)
    return read_table(Path(name), **options)


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("t.yaml", CONFIG, [4, 8]),
        ("t.json", json.dumps(yaml.safe_load(CONFIG), indent=1), [7, 20]),
    ],
    ids=["yaml", "json"],
)
def test_a_config_gives_a_row_for_each_test(name, text, lines):
    first, second = read(text, name).rows
    assert first.cells == {
        "description": "Peru",
        "tone": "Briefly",
        "country": "Peru",
        "city": "Lima",
        "prompt": "Briefly: the capital of Peru?",
        "assert": [
            {"type": "not-contains", "value": "sorry"},
            {"type": "icontains", "value": "Lima"},
        ],
    }
    assert (second.query, "assert" in second.cells) == ("Kindly: the capital of Chile?", False)
    assert [first.line, second.line] == lines


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yml", yaml.dump(TESTS)),
        ("t.yaml", yaml.dump({"tests": TESTS})),
        ("t.json", json.dumps(TESTS)),
        ("t.json", json.dumps({"tests": TESTS})),
        ("t.jsonl", "\n".join(map(json.dumps, TESTS))),
    ],
    ids=range(5),
)
def test_without_a_prompt_a_var_is_the_query(name, text):
    assert [(row.query, row.cells) for row in read(text, name).rows] == [
        ("Peru?", {"question": "Peru?", "assert": TESTS[0]["assert"]}),
        ("Six squared?", {"question": "Six squared?", "__expected": "36"}),
    ]


@pytest.mark.parametrize("typed", ["no", "1.10", "007", "true", "1e3", "12:30", "2024-02-01", "36"])
def test_a_scalar_stays_the_text_that_was_typed(typed):
    [row] = read(
        f"- vars:\n    query: {typed}\n  assert:\n  - type: equals\n    value: {typed}\n"
        f"  - type: contains-any\n    value:\n    - {typed}\n"
    ).rows
    assert [row.query, *(each["value"] for each in row.cells["assert"])] == [typed, typed, [typed]]


def test_a_plain_row_in_yaml_keeps_its_text_too():
    rows = read("- {query: A, expected: 1.10}\n- {query: B, expected: no}\n- C\n").rows
    assert [(row.query, row.value("expected")) for row in rows] == [
        ("A", "1.10"),
        ("B", "no"),
        ("C", None),
    ]


def test_an_assertion_keeps_its_numbers_and_its_other_keys():
    [row] = read(
        "- vars: {query: Hi}\n  assert:\n  - {type: is-json, value: {minimum: 0.50}}\n"
        "  - {type: latency, threshold: 100}\n"
    ).rows
    assert json.loads(json.dumps(row.cells["assert"])) == [
        {"type": "is-json", "value": {"minimum": 0.5}},
        {"type": "latency", "threshold": 100, "value": None},
    ]


def test_aliases_and_merges_are_written_out():
    text = "- vars: &a {query: A, team: ops}\n- vars: {query: B, <<: *a}\n"
    assert read(text).rows[1].cells == {"query": "B", "team": "ops"}


def test_a_var_in_the_prompt_is_text_and_sets_nothing():
    table = read(
        "prompts: ['{{query}} {{model}} {{options}}']\n"
        "tests: [{vars: {query: '\\frac{{1}}{2}', model: Corolla, options: {a: 1}}}]"
    )
    [row] = table.rows
    assert (row.query, row.model) == ('\\frac{{1}}{2} Corolla {"a":1}', None)
    assert unapplied_settings(table) == []


def test_a_prompt_may_be_a_conversation():
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{q}}"}]
    config = {"prompts": [json.dumps(prompt)], "tests": [{"vars": {"q": 'Say "hi"'}}]}
    [item] = make_items(read(yaml.dump(config)), {}, lambda request: request)
    assert [message.text for message in item.request.messages] == ["Be brief.", 'Say "hi"']


def test_a_chosen_column_takes_the_place_of_the_prompts():
    [row] = read("prompts: [a b, c d]\ntests: [{vars: {topic: Tides}}]", column="topic").rows
    assert row.query == "Tides"


@pytest.mark.parametrize(
    ("value", "query"),
    [
        ({"prompt": "Sort it", "tests": ["assert f()"], "providers": 1}, "Sort it"),
        ({"query": "Why?", "vars": {"query": "No"}, "assert": "x"}, "Why?"),
        ({"tests": ["Why?"]}, "Why?"),
    ],
)
def test_plain_rows_may_have_promptfoos_keys(value, query):
    assert [row.query for row in read(json.dumps(value), "t.json").rows] == [query]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{TEST}prompts: [a b, c d]", "Comparing 2 prompts"),
        (f"{TEST}prompts: [file://p.txt]", "The prompt, 'file://p.txt',"),
        (f"{TEST}prompts: [p.txt]", "The prompt, 'p.txt',"),
        (f"{TEST}prompts: [{{id: p.py}}]", "A prompt that is not written out"),
        (TEST + "prompts: ['{{ query | upper }}']", "The template logic in '{{ query | upper }}'"),
        (TEST + "prompts: ['{% if a %}']", "The template logic in '{% if a %}'"),
        (f"{TEST}defaultTest: file://d.yaml", "Reading 'defaultTest' from 'file://d.yaml'"),
        (TEST + "defaultTest: {options: {transform: x}}", "'defaultTest.options.transform'"),
        (f"{TEST}scenarios: [a]", "'scenarios'"),
        ("tests: file://t.csv", "Reading 'tests' from 'file://t.csv'"),
        ("{prompts: [a b], tests: [t.csv]}", "The test 't.csv'"),
        ("- file://t.csv", "This row, 'file://t.csv',"),
        ("- vars: {query: 'file://q.txt'}", "The var 'query', 'file://q.txt',"),
        ("- vars: {query: [a, b]}", "The var 'query', a list that stands for several tests,"),
        ("- vars: {query: '{{a}}', a: b}", "The var 'query', which is a template,"),
        ("- {vars: {query: a}, threshold: 0.5}", "'threshold'"),
        ("- {vars: {query: a}, assert: [$ref: x]}", "'assert.$ref'"),
        (
            "- assert: [{type: python, value: 'file://a.py'}]",
            "An assertion's value, 'file://a.py',",
        ),
    ],
)
def test_what_needs_promptfoos_engine_is_refused_by_name(text, cause):
    with pytest.raises(PonderError) as refused:
        read(text)
    assert f"t.yaml, line 1: {cause} needs promptfoo's own engine" in refused.value.message


LAUGHS = "- &a0 [a, a]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CHAIN = "- &a0 [a]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(yaml_values.MAX_DEPTH))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prompts: ['{{a}}']\n" + TEST, "line 2: This test has no var 'a'"),
        ("- vars: {topic: a}", "line 1: There is no 'query' column among 'topic'"),
        ("- vars: {query: a}\n  assert: [equals]", "line 1: Each assertion must be an object"),
        ("- query: a\n  query: b", "line 2: The key 'query' is given twice"),
        ("- a\n- query: {{b}}", "line 2: A key must be text"),
        ("- a\n- b: c: d", "line 2: This is not valid YAML"),
        ("- é\n- \x07", "line 2: This is not valid YAML"),
        ("- !!python/object/apply:os.getcwd []", "line 1: Remove the tag"),
        ("- &a [*a]", "line 1: No value before this is named '&a'"),
        pytest.param(LAUGHS, "With its aliases written out, the file is over", id="laughs"),
        pytest.param(CHAIN, "nested over 64 levels", id="chain"),
        pytest.param("[" * 100 + "]" * 100, "nested over 64 levels", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_line(text, cause):
    with pytest.raises(PonderError, match=cause):
        read(text)


def test_a_prompt_cannot_multiply_a_file_without_limit(monkeypatch):
    monkeypatch.setattr(promptfoo, "MAX_CHARACTERS", 1000)
    with pytest.raises(PonderError, match="line 2: The tests come to over 1,000 characters"):
        read(f"prompts: ['{'{{a}}' * 20}']\ntests: [vars: {{a: {'x' * 100}}}]")
