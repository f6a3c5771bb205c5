"""The model call that both peers make: the request that Ponder sends, through LiteLLM."""

import os

import litellm

from speed.workload import MAX_TOKENS, MODEL, TEMPERATURE, instruction


async def improve(query: str, number: int, earlier: str) -> str:
    response = await litellm.acompletion(
        model=MODEL,
        api_base=os.environ["MODEL_URL"],
        api_key="none",
        messages=[
            {"role": "system", "content": os.environ["SYSTEM_PROMPT"]},
            {"role": "user", "content": f"{query}\n\n{instruction(number, earlier)}"},
        ],
        temperature=TEMPERATURE,
        max_tokens=MAX_TOKENS,
    )
    return str(response.choices[0].message.content)
