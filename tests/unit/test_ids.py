import subprocess
import sys

from ponder.ids import quick_uuid


def test_quick_ids_are_distinct_and_of_the_usual_version():
    ids = {quick_uuid() for _ in range(10_000)}
    assert (len(ids), {id.version for id in ids}) == (10_000, {4})


def test_a_forked_process_does_not_repeat_its_parents_ids():
    code = (
        "import os; from ponder.ids import quick_uuid; quick_uuid(); "
        "os.fork() and os.wait(); print(quick_uuid())"
    )
    childs, parents = subprocess.check_output([sys.executable, "-c", code]).split()
    assert childs != parents
