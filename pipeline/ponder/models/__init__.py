"""Calls models through LiteLLM or directly, prices the calls, and reads the replies."""
