"""The graders that need no model."""

from fractions import Fraction

import pytest

from ponder.reasoning.grading import graders
from ponder.reasoning.grading.graders import NoVerdict


@pytest.mark.parametrize(
    ("grader", "expected", "right", "wrong"),
    [
        (graders.exact, "Lima", " Lima\n", "lima"),
        (graders.contains, "Lima", "It is Lima.", "It is LIMA."),
        (graders.icontains, "straße", "STRASSE 5", "Strase"),
        (graders.starts_with, "Yes", "Yes, it is.", "Oh. Yes"),
        (graders.numeric, "1,000", "So it costs $1000.00.", "[1000]"),
        (graders.numeric, "25%", "25", "0.25"),
        (graders.searches, r"^\p{Lu}\w+ (?<n>\d{4})$", "Éire 1922", "éire 1922"),
        (
            graders.has_fields,
            {"a": {"b": 1}},
            'So: {"a": {"b": 1.0, "c": 2}}',
            '{"a": {"b": true}}',
        ),
        (graders.has_fields, {"a": None}, '```json\n{"a": null}\n```', "{}"),
        (graders.has_fields, {"a": [1]}, '{"a": 2} or rather {"a": [1]}', '{"a": [1, 2]}'),
        (graders.equals_json, {"a": 1, "b": 2}, '{"b":2,"a":1}', '{"a": 1, "b": 2, "c": 3}'),
        (graders.is_json, None, "null", "NaN"),
        (graders.is_json, {"required": ["a"]}, '{"a": 1}', '{"b": 1}'),
        (graders.contains_json, None, 'See {"a": 1}.', "See {a: 1}."),
    ],
)
def test_each_grader_tells_a_right_answer_from_a_near_miss(grader, expected, right, wrong):
    assert grader(right, expected)
    assert not grader(wrong, expected)


def test_a_tolerance_is_absolute_or_a_share():
    assert graders.numeric("3.14", "3.1416", Fraction("0.01"))
    assert not graders.numeric("3.13", "3.1416", Fraction("0.01"))
    assert graders.numeric("-198", "-200", Fraction("0.01"), relative=True)
    assert not graders.numeric("-197", "-200", Fraction("0.01"), relative=True)


def test_a_pattern_that_backtracks_for_ever_gives_no_verdict(monkeypatch):
    monkeypatch.setattr(graders, "PATTERN_SECONDS", 0.05)
    with pytest.raises(NoVerdict, match="did not finish"):
        graders.searches("a" * 5000 + "!", "^(a|aa)+$")


@pytest.mark.parametrize(
    "pattern",
    ["((a{999}){999}){999}", "a{99999999}", "(?x)(a{999} #)\n) {999}", "(", "(" * 3000, "a" * 5001],
    ids=lambda pattern: pattern[:20],
)
def test_a_pattern_that_is_broken_or_too_large_to_compile_is_refused(pattern):
    with pytest.raises(ValueError, match=r"limit|repeats|not a regular"):
        graders.compiled(pattern)


def test_counts_side_by_side_do_not_multiply():
    assert graders.searches("1" * 900, r"\d{300}\d{300}(\d{100}){3}")


def test_an_answer_of_endless_brackets_is_only_wrong():
    assert not graders.contains_json("[" * 200_000, None)
