"""Calls models through LiteLLM, prices the calls, and reads the replies."""
