"""Replays other people's recorded runs through real servers, a real worker and our strategies."""
