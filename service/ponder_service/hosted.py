"""Says how to use a hosted provider whose key is set. A key alone never chooses a model."""

import os

EXAMPLE_MODELS = {
    "OPENAI_API_KEY": "openai/gpt-5.4-mini",
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-4-6",
    "GEMINI_API_KEY": "gemini/gemini-flash-latest",
    "GOOGLE_API_KEY": "gemini/gemini-flash-latest",
    "MISTRAL_API_KEY": "mistral/mistral-large-latest",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
    "AZURE_API_KEY": "azure/DEPLOYMENT",
    "DEEPSEEK_API_KEY": "deepseek/MODEL",
    "OPENROUTER_API_KEY": "openrouter/OWNER/MODEL",
    "TOGETHERAI_API_KEY": "together_ai/OWNER/MODEL",
    "XAI_API_KEY": "xai/MODEL",
}


def unused_key_hint() -> str | None:
    for variable, model in EXAMPLE_MODELS.items():
        if os.environ.get(variable, "").strip():
            return (
                f"{variable} is set, but no model is named, so the default is a local one. To use "
                f"the key, name a model such as {model} with --model or PONDER_MODEL."
            )
    return None
