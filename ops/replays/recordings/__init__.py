"""One module for each recording, named after its file: `NAME.py` replays `NAME.jsonl`.

Each has `replay(rows: list[Row], bench: Bench) -> Report`, and is found by being here.
"""
