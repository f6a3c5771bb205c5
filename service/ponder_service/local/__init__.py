"""The embedded stack: Postgres, Valkey and llama.cpp, installed and run for the user."""
