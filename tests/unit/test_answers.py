"""Which answers are the same, and which prose gives an expected one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ponder.reasoning.grading.matching.answers import matches, normalise

SAME = [
    ["18", "#### 18", "9 * 2\n#### 18", r"So $\boxed{18}$.", "The answer is **18**.", "Eighteen"],
    ["1000", "$1,000.00", "1e3", "1,000 dollars", "one thousand", "１０００", "+1000"],
    ["0.5", "1/2", ".50", "½", r"\boxed{\frac{1}{2}}", "2/4"],
    ["1.5", "1 1/2", "1½", "3/2"],
    ["-5", "−5", "-$5", "Final answer: -5.0"],
    ["b", "(B)", "B.", "Option B", "**Answer:** B)"],
    ["a", "(A)", "The answer is A."],
    ["yes", "Yes.", "TRUE", "Yes, because it floats."],
    ["no", "No!", "false", "No, it sinks."],
    ["eiffel tower", "The Eiffel Tower.", "`eiffel  tower`", "## Answer\n*Eiffel-Tower*"],
    ["42", "forty-two", "The answer is 41. No, the answer is 42. That is all."],
    ["50%", "50 percent", r"50\%", "50 %"],
    ["USA", "U.S.A."],
    ["x+1", "x + 1", "$x +1$"],
    ["Москва", "москва."],
    ["café", "cafe\u0301"],
    ["[0, 1]", "[0,1]", "`[ 0, 1.0 ]`", "The answer is [0, 1].", "```python\n[0, 1]\n```"],
    ["{'a': True, 'b': None}", '{"b": null, "a": true}'],
    ["abc", "'abc'", '"abc"'],
    ["4 November 1870", "November 4, 1870", "Nov. 4th, 1870", "1870-11-04"],
]
DIFFERENT = [
    *("5", "-5", "1.5", "15", "1, 5", "5%", "5 km", "5 m", "€5", "1/3", "0.33", "102", "10²"),
    *("C", "C++", "C#", "A, C", "A", "A-", "A*", "vitamin A", "vitamin", "the", "?", "!"),
    *("東京", "京都", "कि", "की", "007", "7", "3:30", "3.30", "1/2/2024", "1.2.3", "1.23"),
    *("0", "[0]", "[[0]]", "(0,)", "{0}", "['0']", "[]", "()", "{}", "''", "' '", "[1, 234]"),
    *("[1234]", "['a']", "['A']", "['a ']", "'ab'", "'Ab'", "'ab '", "'ab.'", "a_b", "A_b"),
    *("[True]", "[1]", "['yes']", "f(x)", "f[x]", "f x", "f()", "mgItr", "mGItR"),
    *("x+1", "x-1", "(x+1)*2", "x+1*2", "(0, 1)", "[0, 1]", "x<1", "x>1", "2**3", "23"),
    *(
        "yes",
        "no",
        "No one",
        "Yes, or no.",
        "No. 5",
        "12345678901234567890",
        "12345678901234567891",
    ),
]


@pytest.mark.parametrize("forms", SAME, ids=lambda forms: forms[0])
def test_ways_of_writing_one_answer_share_a_form(forms):
    assert {form: normalise(form) for form in forms} == dict.fromkeys(forms, normalise(forms[0]))


def test_different_answers_stay_apart():
    by_form = {normalise(answer): answer for answer in DIFFERENT}
    assert list(by_form.values()) == DIFFERENT


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("She sells 9 eggs at $2 each, so she makes $18 a day.", "18"),
        ("She makes 18 dollars (9 eggs at $2).", "9 * 2 = 18\n#### 18"),
        ("The answer is 9 * 2 = 18.", "18"),
        ("The answer is 18 eggs in 2 days.", "18"),
        ("18\n\nShe sells 9 eggs at $2.", "18"),
        ("It is 18, not 20.", "18"),
        ("It is 18.\n**Confidence:** 0.9", "18"),
        ("It is 18. I am 95% sure.", "18"),
        ("She makes **$18** by selling 9 eggs.", "18"),
        ("The answer is 3, since 3 * 4 = 12.", "3"),
        ("To find the answer: 2 + 3 = 5.\nSo twice that is 10.", "10"),
        ("There are three of them.", "3"),
        ("It falls to -5 degrees.", "-5"),
        ("About 0.333", "1/3"),
        ("The chance is 25%.", "0.25"),
        ("答案是18个", "18"),
        ("I think it is (B) Paris.", "b"),
        ("A is too small, and B is correct.", "B"),
        ("A whale is a mammal, so C.", "C"),
        ("Ice is lighter, so yes.", "true"),
        ("The capital of France is Paris.", "paris"),
        ("Paris is the capital. It lies on the river Seine.", "Paris"),
        ("It is Paris, not Lyon.", "Paris"),
        ("It returns `[1, 'a']`.", "[1, 'a']"),
        ("So the output is 'a B'.", "'a B'"),
        ("a B", "'a B'"),
        ("It is 18 [2].", "18"),
        ('{"answer": 18}', "18"),
        ('```json\n{"reasoning": "Not\n[2].", "answer": "[1]"}\n```', "[1]"),
        ("She died on **November 27, 2022**.", "27 November 2022"),
        ("It was founded on **November 4, 1870**.\n\nIt grew in **1905**.", "1870"),
        ("About **18 firms** took part. By 2017 there were 40.", "18"),
        ("She has **16** eggs.\nShe eats 7, so 16 - 7 = 9.", "9"),
        ("It went to the painter **Sir Alec W. Pérez** in 1950. He was 40.", "Alec Perez"),
        ("Jaume Munar won the second set.", "Jaume Munar"),
        ("It was written by Simon and Garfunkel.", "Simon and Garfunkel"),
    ],
)
def test_the_final_answer_is_found_in_prose(answer, expected):
    assert matches(answer, expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("She has 18 eggs and sells 9.", "18"),
        ("It is 17 or 18.", "18"),
        ("The answer is 18 or 19.", "18"),
        ("16, 17, 18", "18"),
        ("**18** or 19", "18"),
        ("A) 16\nB) 17\nC) 18", "18"),
        (r"\boxed{17} or \boxed{18}", "18"),
        ("It is not 18.", "18"),
        ("It is 180.", "18"),
        ("It is -5.", "5"),
        ("0.3", "1/3"),
        ("A, B, C or D", "D"),
        ("A) Rome\nB) Paris", "B"),
        ("It is not B.", "B"),
        ("C++", "C"),
        ("Yes or no.", "no"),
        ("That is not true.", "true"),
        ("I have no idea.", "no"),
        ("Paris or London", "Paris"),
        ("London, Rome, Paris", "Paris"),
        ("It is Paris, London, Rome.", "Paris"),
        ("- London\n- Paris", "Paris"),
        ("It is not Paris.", "Paris"),
        ("It is New York.", "York"),
        ("", ""),
        ("0", "[0]"),
        ("[0]", "0"),
        ("The output is [0].", "0"),
        ("[[0]]", "[0]"),
        ("It is [1] or [0].", "[0]"),
        ("['Paris']", "Paris"),
        ("abc", "'ABC'"),
        ("x", "''"),
        ("She has **16** eggs.\nShe eats 7, so 16 - 7 = 9.", "16"),
        ("It was sold in **1969**. The firm began in 1972.", "1972"),
        ("It was not **Max Born** who wrote it.", "Max Born"),
        ("Surely **Max Born** and **Niels Bohr** wrote it.", "Max Born"),
        ("It fell on **November 4, 1870**.", "5 November 1870"),
    ],
)
def test_a_wrong_or_hedged_answer_does_not_match(answer, expected):
    assert not matches(answer, expected)


@given(st.text("019.,/-+e%$\\{}()*#: \nanswer½²٣", max_size=30), st.text(max_size=10))
def test_any_text_can_be_compared_and_matches_itself(first, second):
    matches(first, second)
    matches(second, first)
    assert matches(first, first) == bool(first.strip())


@pytest.mark.parametrize(
    "piece", ["9", "1,", " ", "*a", "\\boxed{", "(", "[", "'", "Aa ", "#### ", "\u0301\u0316"]
)
def test_a_reply_that_repeats_itself_at_length_is_only_wrong(piece):
    assert not any(matches(piece * 10_000, expected) for expected in ("7", "B", "yes", "Paris"))
