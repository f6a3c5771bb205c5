"""The order support example, by the commands in its README."""

import re
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing

from harness import ROOT, ponder

EXAMPLE = "docs/examples/order_support"
README = (ROOT / EXAMPLE / "README.md").read_text("utf-8").replace("\\\n", "")


def as_written(command, job_id=""):
    line = re.search(rf"^\.venv/bin/python (\S+ {command} .*)", README, re.MULTILINE)[1]
    return ponder(*shlex.split(line.replace("JOB_ID", job_id)), command=[sys.executable])


def copy_example(folder):
    shutil.copytree(ROOT / EXAMPLE, folder / EXAMPLE, ignore=shutil.ignore_patterns("shop.db"))


def refunds():
    with closing(sqlite3.connect(f"{EXAMPLE}/shop.db")) as db:
        return db.execute("SELECT order_id, amount_cents FROM refunds").fetchall()


def test_the_scripted_refund_waits_for_approval_and_is_then_paid(site):
    copy_example(site.folder)
    asked = as_written("run")
    assert "The model is scripted" in asked.stderr
    assert "Glass teapot" in " ".join(asked.stderr.split())
    assert (asked.returncode, refunds()) == (1, [])

    approved = as_written("approve", re.search(r"ponder approve (\S+)", asked.stderr)[1])
    assert approved.returncode == 0, approved.stderr
    assert '"refunded_cents": 3450' in approved.stdout
    assert refunds() == [(1042, 3450)]


def test_the_refund_tool_pays_once_for_a_key_and_never_more_than_was_paid(home):
    copy_example(home.parent)
    keys = ("first", "first", "second")
    code = f"from refunds import refund\nfor key in {keys}: refund(1042, 3000, 'Broken', key)"
    done = ponder("-c", code, command=[sys.executable], cwd=EXAMPLE)
    assert "Only 450 cents" in done.stderr
    assert refunds() == [(1042, 3000)]
