"""The scripted provider and tools, which count what Ponder asks of them."""
