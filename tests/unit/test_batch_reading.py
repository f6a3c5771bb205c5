"""Files of queries, as people save them."""

import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ponder.errors import PonderError
from ponder_service.bulk.files import reader, source
from ponder_service.bulk.files.reader import read_table

QUERIES = ["What is a café, really?", "Why?"]
CSV = 'id,query\n1,"What is a café, really?"\n2,Why?\n'
TSV = "id\tquery\n1\tWhat is a café, really?\n2\tWhy?\n"
SEMICOLONS = TSV.replace("\t", ";")
OBJECTS = [{"id": number, "query": query} for number, query in enumerate(QUERIES, 1)]
JSONL = "".join(f"{json.dumps(row)}\n" for row in OBJECTS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(name, content, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(folder / name, **options)

    return read


def queries(table):
    return [row.query for row in table.rows]


SAVED = {
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf-16.csv": CSV.encode("utf-16"),
    "unmarked-utf-16.csv": CSV.encode("utf-16-be"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "semicolons.csv": SEMICOLONS,
    "declared.csv": f"sep=^\n{TSV}".replace("\t", "^"),
    "spelled.csv": CSV.replace("id,query", " ID , Question: "),
    "empty-rows.csv": f"\n,\n{CSV},\n \n".replace("\n2", "\n,,\n2"),
    "title.csv": f"March, second try\n\n{CSV}",
    "title-like-a-header.csv": f"Questions;\n;\n{SEMICOLONS}",
    "joined.csv": CSV.replace("\n2", "\n\ufeffid,query\n2"),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "plain.tsv": TSV,
    "excel.txt": TSV.encode("utf-16"),
    "no-suffix": CSV,
    "lines.jsonl": f"// March\n{JSONL}\n{{}}\n",
    "list.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"questions": OBJECTS}),
    "edited.json": f"[\n# March\n{JSONL.replace('}', '},')}]",
    "json.txt": JSONL.replace("query", "Prompt"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(read, name):
    rows = read(name, SAVED[name]).rows
    assert [(row.id, row.query) for row in rows] == list(zip("12", QUERIES, strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "What is a café, really?\n\n  Why?"),
        ("q.txt", "Questions:\nWhat is a café, really?\nWhy?\n"),
        ("q.csv", "query\nWhat is a café, really?\nWhy?\n"),
        ("q.csv", 'query\n"What is a café, really?"\nWhy?\x00\n'),
        ("q.json", json.dumps(QUERIES)),
    ],
)
def test_a_single_column_needs_no_quotes(read, name, content):
    assert queries(read(name, content)) == QUERIES


def test_a_row_knows_its_line_after_cells_of_many_lines(read):
    long = "word " * 60_000 + "end"
    table = read("q.csv", f'Title\nquery,n\n"Say ""hi""\n\ntwice",1\n{long},2\n')
    assert [(row.line, row.query) for row in table.rows] == [(3, 'Say "hi"\n\ntwice'), (6, long)]
    assert table.notes == ["Line 2 is the header. The text above it is left out."]


def test_a_quote_in_a_tsv_file_is_text_unless_a_spreadsheet_wrote_it(read):
    assert queries(read("q.tsv", 'id\tquery\n1\t"Hi" in French?\n')) == ['"Hi" in French?']
    assert queries(read("q.tsv", 'id\tquery\n1\t"a\n2\tb"\n')) == ['"a', 'b"']
    assert queries(read("q.tsv", 'id\tquery\n1\t"a ""b""\nc"\n')) == ['a "b"\nc']


def test_other_columns_are_kept_under_their_own_names(read):
    table = read("q.csv", ",Query,Mode,Model,Expected Answer,x,x,\n0,Why?,Quick,Big,42,a,b,\n")
    [row] = table.rows
    assert table.columns == ["column_1", "Query", "Mode", "Model", "Expected Answer", "x", "x_7"]
    assert (row.mode, row.model, row.value("expected_answer")) == ("quick", "Big", "42")


def test_json_rows_may_hold_conversations(read):
    messages = [{"role": "user", "content": "Why?"}]
    rows = [{"messages": messages}, {"query": None, "messages": messages}, {"query": "How?"}]
    assert queries(read("q.jsonl", "\n".join(map(json.dumps, rows)))) == [messages] * 2 + ["How?"]


def test_flags_settle_what_the_file_leaves_open(read):
    assert queries(read("q.csv", "question,prompt\na,b\n", column="PROMPT")) == ["b"]
    assert queries(read("q.csv", "query\na,b\n", format="lines")) == ["query", "a,b"]
    assert queries(read("q.txt", "Почему?".encode("cp1251"), encoding="cp1251")) == ["Почему?"]


@pytest.mark.parametrize("query", ["Who is Müller?", "Is £5 more than €5?", "Perché è così?"])
def test_a_guessed_encoding_is_shown(read, query):
    table = read("q.txt", f"Why?\n{query}".encode("cp1252"))
    assert queries(table) == ["Why?", query]
    [note] = table.notes
    assert note.startswith("Read as Windows-1252: line 2 has")


@pytest.mark.parametrize("query", ["Why ~{not~}?", "GIF89a is what?", "a\x00b", "Is +AGE- UTF-7?"])
def test_ascii_is_plain_utf_8_whatever_it_resembles(read, query):
    table = read("q.txt", f"{query}\n" + "Why is that?\n" * 50)
    assert (queries(table)[0], table.plain_utf8, table.notes) == (query, True, [])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(read, encoding):
    text = "Why is that?\n" * 50_000 + "A café?"
    assert queries(read("q.txt", text.encode(encoding)))[-1] == "A café?"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.csv", "id,query\n1,a\n2,b, c\n", "line 3: There are 3 cells, but the header"),
        ("q.csv", 'id,query\n1,"a\n2,b\n', "line 2: A quote in '1,\"a' is not closed"),
        ("q.csv", "id,query\n1,a\nTotal,\n", "line 3: 'query' is empty"),
        ("q.csv", "question,prompt\na,b\n", "line 1: Any of 'question', 'prompt' could be"),
        ("q.csv", "query,Query\na,b\n", "line 1: The columns 'query', 'Query' have one name"),
        ("q.csv", "Title\nnr;frage\n1;a\n", "line 2: There is no 'query' column among 'nr'"),
        ("q.csv", "n,kind,frage\n1,question,a\n", "line 1: There is no 'query' column"),
        ("q.csv", "Why?\nHow?\n", "give --format lines"),
        ("q.csv", "id,query\n", "has no queries"),
        ("q.txt", "Question, if I may: why?\nHow?\n", "could be a header or a query"),
        ("q.txt", "1\tWhy?\n2\tHow?\n", "line 1: There is no 'query' column"),
        ("q.txt", " \n", "has no queries"),
        ("q.txt", "Why?\nПочему?".encode("cp1251"), "line 2: This is neither UTF-8 nor"),
        ("q.txt", "A café?".encode("mac-roman"), "line 1: This is neither UTF-8 nor"),
        ("q.txt", "é\n".encode() + "é\n".encode("cp1252"), "line 1: This is neither UTF-8 nor"),
        ("q.txt", "Why?\n空は？".encode("cp932"), "or give its --encoding"),
        ("q.csv", b"PK\x03\x04\x00", "is a workbook"),
        ("q.jsonl", '"a"\n{"query": "b"\n"c"\n', "line 2: This is not valid JSON"),
        ("q.jsonl", '"a"\n{"query": "a", "query": "b"}', "line 2: The key 'query' is given twice"),
        ("q.jsonl", '{"query": 7}', "line 1: 'query' must be text"),
        ("q.jsonl", '{"prompt": "a", "messages": [1]}', "line 1: There are both 'prompt' and"),
        ("q.jsonl", '[{"role": "user", "content": "a"}]', "line 1: Write a conversation as"),
        ("q.json", '[\n"a",\n7]', "line 3: A row must be an object"),
        ("q.json", '[\n"a",\n"b"', "line 1: This list is never closed"),
        pytest.param("q.json", "[" * 100_000, "line 1: This is nested too deeply", id="deep"),
    ],
)
def test_a_bad_or_ambiguous_file_is_refused_with_the_line_and_the_cause(read, name, content, cause):
    with pytest.raises(PonderError) as refused:
        read(name, content)
    assert cause in refused.value.message


def test_a_file_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(PonderError, match="line 1: There are more than 200 columns"):
        read("q.csv", "query" + ",x" * 200 + "\na\n")
    with pytest.raises(PonderError, match="over 2,000,000 lines"):
        read("q.txt", "\n" * 2_000_001)
    monkeypatch.setattr(reader, "MAX_ROWS", 2)
    with pytest.raises(PonderError, match="line 3: There are more than 2 rows"):
        read("q.txt", "a\nb\nc\n")
    monkeypatch.setattr(source, "MAX_BYTES", 3)
    with pytest.raises(PonderError, match="over the limit of 3 bytes"):
        read("q.txt", "Why?")


PIECES = [
    *(bytes([byte]) for byte in b',;\t\n\r"{}[]:a1 \\\x00\xe9'),
    *(b"query", b'"query"', b"id", b"sep=", b"```", b'"\\ud800"', codecs.BOM_UTF16_LE),
]


@given(st.sampled_from(["q.csv", "q.txt", "q.json"]), st.lists(st.sampled_from(PIECES)))
def test_any_file_gives_rows_or_a_message_of_one_line(read, name, pieces):
    try:
        said = [str(len(read(name, b"".join(pieces)).rows))]
    except PonderError as error:
        said = error.message.splitlines()
    assert len(said) == 1
