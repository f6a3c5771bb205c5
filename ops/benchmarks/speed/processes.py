"""Waits for the programs under measure, and reads their processor time."""

import os
from collections.abc import Callable
from contextlib import suppress

import psutil

from ponder.testing.processes import Broken, until


def wait_until(condition: Callable[[], object], what: str, *, seconds: float = 300) -> None:
    # A long pause would count the programs' idling as the cost of their work.
    if not until(condition, seconds, longest_pause=0.05):
        raise Broken(f"Waited {seconds:g} s for {what}.")


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and its children, those that have exited included."""
    parent = psutil.Process(pid)
    while True:
        # A child that exits meanwhile moves its time to the parent, and might count twice or never.
        with suppress(psutil.NoSuchProcess):
            children = parent.children()
            total = sum(sum(each.cpu_times()[:4]) for each in (parent, *children))
            if children == parent.children():
                return total
        if not parent.is_running():
            raise Broken(f"Process {pid} has died.")


def stolen_and_wanted() -> tuple[float, float]:
    """The seconds that a virtual machine's cores have waited for its host, and those with work."""
    times = psutil.cpu_times()
    stolen = getattr(times, "steal", 0.0)  # Only Linux has it.
    return stolen, times.user + times.nice + times.system + stolen


def pin_to_one_core(pid: int) -> None:
    core = {min(os.sched_getaffinity(0))}
    for thread in psutil.Process(pid).threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, core)
