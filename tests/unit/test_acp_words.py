import pytest
from hypothesis import given, strategies

from ponder import PonderError
from ponder_service.acp.preferences import Preferences
from ponder_service.acp.updates.prose import CHUNK_CHARACTERS, chunks, readable
from ponder_service.acp.wording import Wording


@given(strategies.text("ab \n", max_size=12), strategies.integers(1, 200))
def test_chunks_are_short_and_join_up_to_the_text(part, times):
    pieces = list(chunks(part * times))
    assert "".join(pieces) == part * times
    assert max(map(len, pieces)) <= CHUNK_CHARACTERS


def test_a_thought_in_json_becomes_points_and_any_other_is_left_alone():
    thought = '```json\n{"next_step": "Look", "risks": ["Cost", 2]}\n```'
    assert readable(thought) == "- next step: Look\n- risks:\n   1. Cost\n   2. 2"
    for text in ("[1] shows it.", "42", "[" * 100_000):
        assert readable(text) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('canceled = "Annulé."', "Did you mean 'cancelled'"),
        ('cancelled = "{% if"', "not a valid template"),
        ("cancelled = 3", "must be a string"),
        ("cancelled", "not valid TOML"),
    ],
)
def test_wording_that_cannot_be_used_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "words.toml").write_text(text, "utf-8")
    with pytest.raises(PonderError, match=cause):
        Wording(tmp_path / "words.toml")


def test_a_mistyped_phase_is_refused_with_the_nearest():
    with pytest.raises(PonderError, match="Did you mean 'execution'"):
        Preferences.parse({"phases": "prompt_analysis,executoin"})
