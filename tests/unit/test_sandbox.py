import asyncio
import json
import math
from uuid import uuid4

import psutil
import pytest

from harness import eventually
from ponder.settings.tools import SandboxConfig
from ponder.tools.sandbox import pool as sandbox_module
from ponder.tools.sandbox.failures import MODULES
from ponder.tools.sandbox.pool import Sandbox
from ponder.tools.tool import ToolContext, ToolFailed

ENDLESS = "while True: pass"


def start(sandbox, code, trace=False, **settings):
    tool = sandbox.tool("python", SandboxConfig(sandbox=True, **settings), trace=trace)
    return tool.run({"code": code}, ToolContext(uuid4(), "acme", "use-1"))


@pytest.fixture(scope="module")
def run():
    sandbox = Sandbox()
    with asyncio.Runner() as runner:
        yield lambda code, **settings: runner.run(start(sandbox, code, **settings))
        runner.run(sandbox.close())


def failure(run, code, **settings):
    with pytest.raises(ToolFailed) as caught:
        run(code, **settings)
    assert (caught.value.ran, caught.value.retryable) == ("yes", False)
    return caught.value


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("ans = 1\nanswer = 2\n3", 1),
        ("ans = None\n3", None),
        ("answer = 2\n3", 3),
        ("result = 4\nanswer = 2\nprint('hello')", 2),
        ("if False: ans = 1\nresult = 0", 0),
        ("x = 1", None),
        ("", None),
        ("print('working')\nprint(6 * 7)", 42),
        ("print('It is', 42)", "It is 42"),
        ("def solution():\n    result = 5\n    return result", 5),
        ("def solver(n=6):\n    return n", 6),
        ("def solver(n):\n    return n", None),
        ("def main():\n    return 1 / 0\nanswer = 7", 7),
        ("    x = 2\n    ans = x * 4", 8),
        ("é = 'é'; b = 2\r\n(é,\n b)  # both", ["é", 2]),
        ("len = sum = str = list = type = int = float = 2\nans = [len, 'a', 0.5]", [2, "a", 0.5]),
        ("import functools\n@functools.cache\ndef f(n): return n\nf(9)", 9),
        ('d = {"a": 1}\nf"{d["a"]}"', "1"),
        ("n = 0\ndef f():\n    global n\n    n += 1\n    return n\nx = f()\nf()", 2),
        ("xs = map(abs, [-1, -2])\nans = sum(xs)", 3),
        ("{3, 1, 2}, (1, True), range(2), {1: 2}.keys()", [[1, 2, 3], [1, True], [0, 1], [1]]),
        ("{1: 'a', (1, 2): 'b', None: 'c'}", {"1": "a", "[1, 2]": "b", "null": "c"}),
        ("from collections import Counter\nCounter('aab')", {"a": 2, "b": 1}),
        ("from decimal import Decimal as D\nD('1.5'), D(1) / 3", [1.5, "0." + "3" * 28]),
        ("float('nan'), -float('inf'), 1 + 2j, b'a'", ["NaN", "-Infinity", "(1+2j)", "\\x61"]),
        ("2**100, -3 * 10**5000", [2**100, "-3.000000000000000e+5000"]),
        ("import datetime\ndatetime.date(2020, 1, 2)", "2020-01-02"),
        ("class Half:\n    def __repr__(self): return '1/2'\nans = Half()", "1/2"),
    ],
)
def test_a_program_gives_the_same_json_value_traced_or_not(run, code, value):
    result, traced = run(code), run(code, trace=True)
    assert result["value"] == value
    assert traced == result | {"steps": traced["steps"]}
    assert json.loads(json.dumps(traced, allow_nan=False)) == traced


def test_output_is_kept_and_nothing_is_left_for_the_next_program(run):
    assert run("ans = 1\nprint('a')\nprint('b')") == {"value": 1, "output": "a\nb\n"}
    assert "'ans' is not defined" in failure(run, "ans").message


def test_every_module_that_is_offered_can_be_imported(run):
    assert run(f"import {MODULES}\nans = 1")["value"] == 1


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = 1\ny = (", ["line 2", "SyntaxError"]),
        ("x = 0\n\ndef f():\n    return 1 / x\nf()", ["line 4 (`return 1 / x`)", "ZeroDivision"]),
        ("x = 0\n\ny = eval('1 / x')", ["line 3", "ZeroDivision"]),
        ("print('so far')\nans = math.pi", ["line 2", "'math' is not defined", "so far"]),
        ("import sympy", ["sympy", "The only modules are: math"]),
        ("x = [1]\ndel x[0]", ["line 2", ".pop()"]),
        ("def f():\n    yield 1", ["line 2", "Build a list"]),
        ("def f(): return f()\nf()", ["RecursionError"]),
        ("open('notes.txt')", ["no files"]),
        ("import os\nos.getenv('HOME')", ["no files, network, environment"]),
        ("import socket", ["No module named 'socket'"]),
        ("x = [0] * 10**8", ["MemoryError", "16 MB"]),
        ("while True: print('x' * 100)", ["printed more than its limit of 100,000"]),
        ("print('x' * 100_001)", ["printed more"]),
        ("_ponder_outcome = abs", ["_ponder"]),
        ("for _ in range(40): _ponder_notes = {1: _ponder_notes, 2: _ponder_notes}", ["_ponder"]),
        pytest.param("lambda:" * 1500 + "1", ["nested"], id="deep nesting"),
        ("ans = 'x' * 10**6", ["too large"]),
        ("ans = []\nans.append(ans)", ["too large"]),
        ("ans = ['x' * 99]\nfor _ in range(40): ans = [ans, ans]", ["too large"]),
    ],
)
def test_a_failure_says_what_to_repair(run, code, words):
    failed = failure(run, code, trace=True, max_memory_mb=16)
    assert failed.code == "tool_failed"
    assert [word for word in words if word not in failed.message] == []
    assert run("1")["value"] == 1


@pytest.mark.parametrize(
    "code", [ENDLESS, "import time\ntime.sleep(99)", "7 ** 10**7 * 7 ** 10**7"]
)
def test_a_program_is_stopped_at_its_time_limit(run, code):
    assert failure(run, code, timeout_seconds=0.3).code == "tool_timeout"
    assert run("1")["value"] == 1


def test_steps_show_values_and_what_each_depends_on(run):
    code = """\
import math
price = 4
count = 3
def cost(count):
    return price * count
costs = []
for i in range(2):
    costs.append(cost(i))
price += 1
if count > 5:
    price = bonus = 0
ans = math.floor(cost(2) + sum(count for count in costs))
"""
    steps = run(code, trace=True)["steps"]
    assert [(step["line"], step["values"], step["depends_on"]) for step in steps] == [
        (1, {}, []),
        (2, {"price": 4}, []),
        (3, {"count": 3}, []),
        (4, {}, [2]),
        (6, {"costs": []}, []),
        (7, {"costs": [0, 4], "i": 1}, [2, 4, 6]),
        (9, {"price": 5}, [2]),
        (10, {"price": 5}, [3, 9]),
        (12, {"ans": 14}, [1, 4, 7, 10]),
    ]
    assert steps[3]["code"] == "def cost(count):\n    return price * count"


def test_a_trace_is_bounded_and_runs_none_of_the_programs_code(run):
    code = (
        "class Loud:\n    def __repr__(self):\n        print('seen')\n        return ''\n"
        "loud = Loud()\nbig = [list(range(10**5)), 'x' * 10**5]\nhuge = 10**3000\n"
        f"text = {'x' * 5000!r}\nans = 0\n" + "ans += 1\n" * 300
    )
    result = run(code, trace=True)
    assert (result["value"], result["output"], len(result["steps"])) == (300, "", 200)
    assert result["steps"][1]["values"] == {"loud": "<Loud>"}
    assert max(len(json.dumps(step)) for step in result["steps"]) < 800


def test_waiting_for_a_process_is_not_the_programs_time_out(monkeypatch):
    monkeypatch.setattr(sandbox_module, "MAX_PROCESSES", 1)
    others = set(psutil.Process().children())

    async def crowd():
        sandbox = Sandbox()
        hog = asyncio.create_task(start(sandbox, ENDLESS, timeout_seconds=600))
        await asyncio.sleep(0)
        with pytest.raises(ToolFailed) as unserved:
            await start(sandbox, "1", timeout_seconds=0.2)
        hog.cancel()
        served = await start(sandbox, "1")
        last = asyncio.create_task(start(sandbox, ENDLESS, timeout_seconds=600))
        await asyncio.sleep(0.1)
        await sandbox.close()
        return served, [unserved.value, *await asyncio.gather(last, return_exceptions=True)]

    served, failures = asyncio.run(crowd())
    assert served["value"] == 1
    assert {(f.code, f.ran, f.retryable) for f in failures} == {("tool_unreachable", "no", True)}
    eventually(lambda: set(psutil.Process().children()) <= others, seconds=20)


def test_recorded_programs_give_their_recorded_results(run, data_folder):
    rows = map(json.loads, (data_folder / "pot_gsm8k.jsonl").read_text().splitlines()[:200])
    answered = [row for row in rows if row["recorded_result"] is not None]
    assert answered
    for row in answered:
        value = run(row["program"], trace=True)["value"]
        assert math.isclose(value, row["recorded_result"], rel_tol=1e-9), row["id"]
