"""What every system's jobs have in common. The peers import this too, so it imports nothing."""

MODEL = "openai/loopback"
CALLS = 5
"""In a job, one after another."""
SLOTS = 16
"""Jobs that a worker runs at once."""
TEMPERATURE = 0.5
MAX_TOKENS = 512

PROSE = (
    "The readings at each facility are compared with those of the year before. Two sites show a "
    "steady rise in nitrate that began after the spring floods, while the others stay within their "
    "usual range. The rise may come from runoff or from a change in how samples were taken, and "
    "the records do not yet say which. A second round of sampling upstream would tell them apart."
)


def case(number: int) -> str:
    """Begins a job's query. One job's requests differ from another's in nothing else."""
    return f"Case {number}."


def instruction(number: int, earlier: str) -> str:
    return f"This is pass {number}. Improve on what was found so far: {earlier or 'nothing'}"
