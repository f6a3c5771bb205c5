"""Writes the file of questions that the `evaluate` fixture reads."""

from pathlib import Path


def write(*expected):
    rows = [f"r{number},Q{number},{answer}\n" for number, answer in enumerate(expected, 1)]
    Path("q.csv").write_text("id,question,gold\n" + "".join(rows), "utf-8")
