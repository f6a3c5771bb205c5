"""What `engine.openai()` and `engine.tool()` hand to an agent that another library runs."""
