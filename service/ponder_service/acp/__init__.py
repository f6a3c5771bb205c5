"""`ponder acp`: an Agent Client Protocol agent that reads jobs through the HTTP API."""
