"""A prompt comes back whole from its outline, which stays short however long the prompt grows."""

import json

from hypothesis import given
from hypothesis import strategies as st

from ponder.records.messages.message import PromptMessage
from ponder.store.costs import prompts

sizes = st.lists(st.sampled_from([0, 1, 2, 15, 16, 17, 33, 200]), max_size=80)


def turns_of(sizes):
    return [
        PromptMessage(
            role=("user", "assistant")[turn % 2], parts=[f"{turn} {n}" for n in range(size)]
        )
        for turn, size in enumerate(sizes)
    ]


@given(sizes)
def test_any_prompt_comes_back_whole(sizes):
    turns = turns_of(sizes)
    assert prompts.shown(*prompts.packed(turns)) == [turn.shown for turn in turns]


def test_what_a_growing_prompt_stores_does_not_grow_with_its_length():
    def bytes_a_call(shapes):
        outlines, stored = zip(*(prompts.packed(turns_of(shape)) for shape in shapes), strict=True)
        texts = {text for each in stored for text in each.values()}
        return (len(json.dumps(outlines)) + sum(map(len, texts))) / len(shapes)

    assert bytes_a_call([[2] * turns for turns in range(1, 400)]) < 1200
    assert bytes_a_call([[1, parts] for parts in range(1, 400)]) < 3000
