"""The routes of Ponder's own API."""
