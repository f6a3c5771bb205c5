"""The tool that runs a model's Python."""
