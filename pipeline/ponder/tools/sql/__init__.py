"""The tool that queries a database."""
