"""One measure to a file. Each has `measure(bench)`, which yields its rows of the table."""

NAMES = [
    "cpu",
    "deliberate",
    "commits",
    "store",
    "latency",
    "flight",
    "scale",
    "length",
    "turns",
    "backlog",
    "streams",
    "startup",
    "tokens",
]
