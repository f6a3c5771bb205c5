from ponder.models.requests.attempts import Question
from ponder.reasoning.fields import TextReply
from ponder.reasoning.move import Exchange
from ponder.reasoning.prompts import Prompt
from ponder.records.request import Task
from ponder.records.tools import Action

FOUND = Exchange(
    thought="Søk.",
    actions=[Action(tool="find", arguments={"b": 1, "a": [None]})],
    observations=["Ghent"],
)


def digest(*trail):
    task = Task(query="Where?")
    prompt = Prompt(task, ["A note."], ["Say."], "own", trail=trail, system="Be brief.")
    return Question("m", prompt, TextReply, 0.5, 100, tuning={"top_p": 0.9}).digest


def test_a_question_has_the_digest_under_which_earlier_releases_stored_its_reply():
    assert digest(FOUND, FOUND) == "00db05086a8a49c7cb646fbab3a5fc2c"


def test_a_changed_copy_takes_nothing_that_was_worked_out_from_the_original():
    before = digest(FOUND)
    assert digest(FOUND.model_copy(update={"observations": ["Bruges"]})) != before
    assert FOUND.model_copy(deep=True) == Exchange(**FOUND.model_dump()) == FOUND
