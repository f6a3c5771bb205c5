import operator
import random
from math import comb

import pytest

from ponder.reasoning.grading.statistics import bounds
from ponder.reasoning.grading.statistics.bounds import Changes
from ponder.reasoning.grading.statistics.panels import Contest, Response, Specimen


def specimens(count, wrong, *, prices=None, labelled=True):
    """`wrong` gives each model's wrong answer to a question, by its number, or else nothing."""
    found = []
    for number in range(count):
        answers = {"strong": "right"} | {m: slip(number) or "right" for m, slip in wrong.items()}
        usd = {"strong": 100} | (prices or {})
        responses = {
            model: Response(answer, answer == "right" if labelled else None, usd.get(model, 2), 10)
            for model, answer in answers.items()
        }
        found.append(Specimen(responses, operator.eq))
    return found


def every(period, answer, offset=0):
    return lambda number: number % period == offset and answer


def winner(found, **options):
    cheap = [model for model in found[0].responses if model != "strong"]
    return Contest(found, "strong", 0.02).run(cheap, 0.1, **options).lineup.described


@pytest.mark.parametrize("labelled", [True, False])
def test_a_lone_model_that_is_as_good_wins_whatever_stands_beside_it(labelled):
    wrong = {"b": every(3, "x"), "c": every(3, "x"), "a": every(1000, "y", 999)}
    found = specimens(300, wrong, prices={"a": 1}, labelled=labelled)
    assert winner(found) == "a unchecked"


def test_models_that_slip_apart_make_a_panel():
    wrong = {"a": every(10, "x"), "b": every(10, "y", 1), "c": every(10, "z", 2)}
    assert winner(specimens(300, wrong)) == "a + b, tiebreak c, else strong"
    assert winner(specimens(300, wrong), tiebreaks=False) == "a + b, else strong"


def test_a_third_model_confirms_two_that_slip_together():
    shared = {"a": every(10, "x"), "b": every(10, "x"), "c": every(10, "x")}
    assert winner(specimens(300, shared)) == "strong alone"
    in_turn = {
        m: lambda n, own=own: n % 30 < 3 and n % 30 != own and "x" for own, m in enumerate("abc")
    }
    found = specimens(900, in_turn, prices={"a": 5})
    assert winner(found) == "b + c, confirm a, else strong"


def test_a_panel_that_costs_more_or_is_too_little_tried_does_not_win():
    flawless = {"a": every(1, None)}
    assert winner(specimens(300, flawless, prices={"a": 100})) == "strong alone"
    assert winner(specimens(113, flawless)) == "strong alone"
    assert winner(specimens(114, flawless)) == "a unchecked"


@pytest.mark.parametrize("together", [True, False])
def test_many_panels_just_past_the_tolerance_are_seldom_let_through(together):
    """Taking the best of those that pass by themselves would fail this about one time in three."""
    dice, broken = random.Random(7), 0
    for _ in range(120):
        lost = {}
        for group in ["abc"] if together else "abc":
            slips = {number for number in range(300) if dice.random() < 0.021}
            lost |= dict.fromkeys(group, slips)
        found = specimens(300, {m: lambda n, own=own: n in own and "x" for m, own in lost.items()})
        lineup = Contest(found, "strong", 0.02).run("abc", 0.1).lineup
        broken += len(lineup.panel) > 0 if together else len(lineup.panel) == 1
    assert broken <= 12


@pytest.mark.parametrize(("questions", "gain"), [(100, 0), (300, 0), (300, 0.01), (150, 0.05)])
def test_a_cascade_at_the_edge_passes_no_more_often_than_the_risk(questions, gain):
    loss, passing = gain + 0.02, 0
    for gained in range(20 if gain else 1):
        for lost in range(26):
            if bounds.chance_of_so_good(Changes(gained, lost, questions), 0.02) <= 0.1:
                ways = comb(questions, gained) * comb(questions - gained, lost)
                ties = (1 - gain - loss) ** (questions - gained - lost)
                passing += ways * gain**gained * loss**lost * ties
    assert passing <= 0.105


def test_with_nothing_to_gain_the_bound_is_clopper_and_pearsons():
    assert bounds.most_lost(Changes(None, 0, 300), 0.1) == pytest.approx(0.00765, abs=1e-4)
    assert bounds.most_lost(Changes(None, 5, 100), 0.025) == pytest.approx(0.1128, abs=2e-4)
    assert bounds.most_lost(Changes(0, 20, 20), 0.1) == 1


def test_more_questions_help_only_where_the_loss_is_under_the_tolerance():
    assert bounds.questions_needed(Changes(1, 8, 300), 0.02, 0.1) is None
    assert bounds.questions_needed(Changes(0, 0, 50), 0.02, 0.1) == 114
    needed = bounds.questions_needed(Changes(3, 6, 300), 0.02, 0.1)
    scaled = Changes(round(needed * 0.01), round(needed * 0.02), needed)
    assert (
        bounds.chance_of_so_good(scaled, 0.02)
        < 0.1
        < bounds.chance_of_so_good(Changes(3, 6, 300), 0.02)
    )
