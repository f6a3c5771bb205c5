import subprocess
import sys

import pytest

from ponder.reasoning.grading.matching.agreement import Likeness

SUM = "How much is it?"
CHOICE = "Which is a fruit?\n\nA. A leek\nB. A plum\nC. 12\nD. J. Smith"
INLINE = "Which is a fruit? (A) a leek (B) a plum (C) a pea"
CODE = "What does f return?\ndef f(x):\n    return x[::-1]"

SAME = [
    (SUM, "1,000", "$1000.00"),
    (SUM, "0.5", "1/2"),
    (SUM, "twelve", "12 apples"),
    (SUM, "5 km", "5km"),
    (SUM, "x = -3", "−3"),
    (SUM, "18", "She makes $18 every day."),
    (SUM, "9 + 9 = 18, so the answer is 18.", r"\boxed{18}"),
    (SUM, "18 dollars", "18 USD"),
    (SUM, "€5", "5 euros"),
    (SUM, "$18 a day", "18 dollars a day."),
    ("How many km is it?", "5", "5 km"),
    ("What percentage is it?", "5", "5%"),
    ("Does this version of Python cost anything?", "$1,000", "1000"),
    (SUM, "Paris", "paris."),
    (SUM, "Yes", "yes, it is"),
    (SUM, "B", "(B) a plum"),
    (SUM, "[1, 2]", "`[1, 2]`"),
    (SUM, '{"a": 1, "b": [2]}', '```json\n{"b": [2.0], "a": 1}\n```'),
    (CHOICE, "B", "It is sweet. The answer is (B)."),
    (CHOICE, "b)", "**B. A plum**"),
    (CHOICE, "Option B", "A plum"),
    (CHOICE, "C", "12"),
    (CHOICE, "B", "The answer is (B). (Note: this answer is a guess.)"),
    (INLINE, "(b)", "B) a plum"),
    (CODE, "'ab c'", "ab c"),
    (CODE, "'ab'", '"ab"'),
    (CODE, "[0]", "```python\n[0]\n```"),
    (CODE, "[0]", "It reverses the list, so the answer is `[0]`."),
]
DIFFERENT = [
    (SUM, "18", "-18"),
    (SUM, "5 km", "5 miles"),
    (SUM, "€5", "£5"),
    (SUM, "$100", "€100"),
    (SUM, "$100", "100 cents"),
    (SUM, "$5", "$5M"),
    (SUM, "1.5", "1.5 trillion"),
    (SUM, "2", "2π"),
    (SUM, "3", "3x"),
    (SUM, "2", "two thirds"),
    (SUM, "0.5", "0.5%"),
    (SUM, "5 m", "5 ms"),
    (SUM, "5 mW", "5 MW"),
    (SUM, "Yes, take 200 mg twice a day.", "Yes, take 800 mg every hour."),
    (SUM, "Yes, the contract is valid.", "Yes, but the contract is void."),
    (CHOICE, "A. A leek, C. 12", "A. A leek, D. J. Smith"),
    (CHOICE, "The answer is (A) and also (C).", "The answer is (A) and also (D)."),
    (CODE, "r = 1\nprint(f'The answer is {r}')", "r = 2\nprint(f'The answer is {r}')"),
    (SUM, "18", "17 or 18"),
    (SUM, "18", "18 or more"),
    (SUM, "18", "It is not 18."),
    (SUM, "0", "[0]"),
    (SUM, "0", "(0,)"),
    (SUM, "7", "007"),
    (SUM, "[1, 2]", "(1, 2)"),
    (SUM, "[]", "{}"),
    (SUM, "C++", "C#"),
    (SUM, "J. Smith", "J. Jones"),
    (SUM, "Smith won in 1990.", "Jones won in 1990."),
    (SUM, "2 cats and 3 dogs", "2 cats and 4 dogs"),
    (SUM, '{"a": 1}', '{"a": true}'),
    (SUM, '{"a": "x"}', '{"a": "x", "b": null}'),
    ("Which version of Python?", "3.1", "3.10"),
    (CHOICE, "A", "The answer is (B)."),
    (CHOICE, "A", "The answer is (A) or (B)."),
    (CHOICE, "A, B", "A, C"),
    (CHOICE, "A", "A plum"),
    (CODE, "0", "[0]"),
    (CODE, "1", "1.0"),
    (CODE, "'Ab'", "'ab'"),
    (CODE, "a", "A"),
    (CODE, "'ab '", "'ab'"),
    (CODE, "ab.", "ab"),
    (CODE, "True", "yes"),
    (SUM, None, None),
]


@pytest.mark.parametrize(("question", "first", "second"), SAME)
def test_answers_that_differ_only_in_form_agree(question, first, second):
    assert Likeness(question)(first, second)
    assert Likeness(question)(second, first)


@pytest.mark.parametrize(("question", "first", "second"), DIFFERENT)
def test_answers_that_may_mean_different_things_disagree(question, first, second):
    assert not Likeness(question)(first, second)
    assert not Likeness(question)(second, first)


@pytest.mark.parametrize(
    ("compare", "first", "second", "agree"),
    [
        ("number", "1", "1.0", True),
        ("number", "no idea", "no idea", False),
        ("choice", "none", "none", False),
        ("text", "The Hague", "hague", True),
        ("exact", "1", "1.0", False),
        ("fields", "not json", "not json", False),
    ],
)
def test_a_named_comparison_overrules_the_question(compare, first, second, agree):
    assert Likeness(CODE, compare)(first, second) is agree


def test_chosen_fields_are_found_at_any_depth_and_must_exist():
    first = '{"items": [{"sku": 1, "note": "x"}], "why": "a"}'
    second = '{"items": [{"sku": 1, "note": "y"}], "why": "b"}'
    agree = {
        path: Likeness(SUM, fields=[path], structured=True)(first, second)
        for path in ("items.sku", "items.note", "items.skew", "wy")
    }
    assert agree == {"items.sku": True, "items.note": False, "items.skew": False, "wy": False}


@pytest.mark.parametrize("built_in_first", [True, False])
def test_a_users_own_mode_named_cascade_keeps_its_name(built_in_first):
    built_in = "import ponder.reasoning.strategies"
    own = "@ponder.strategy('cascade')\nasync def own(task): ..."
    lines = ["import ponder", *([built_in, own] if built_in_first else [own, built_in])]
    lines += [
        "from ponder.reasoning.strategy import VERSIONS as v",
        "print(v['cascade', 1].function is own)",
    ]
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
