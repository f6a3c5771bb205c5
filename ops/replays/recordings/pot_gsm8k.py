"""Programs that a model wrote for GSM8K, through mode `program` and the real sandbox."""

from math import isclose
from typing import Any

from replays.bench import ReplayBench
from replays.case import Case, Played, Row
from replays.report import ReplayReport


def replay(rows: list[Row], bench: ReplayBench) -> ReplayReport:
    report = ReplayReport()
    for row, played in zip(rows, bench.play([_case(row) for row in rows]), strict=True):
        _judge(row, played, report)
    return report


def _case(row: Row) -> Case:
    """The authors made no repairs."""
    request = {"query": row["question"], "mode": "program", "options": {"max_repairs": 0}}
    return Case(request, {"program": lambda _: row["program"]})


def _judge(row: Row, played: Played, report: ReplayReport) -> None:
    job, recorded = played.job, row["recorded_result"]
    value = job.result.model_dump()["program"]["value"] if job.result else None
    timed_out = any(step.data.get("error_code") == "tool_timeout" for step in played.steps)
    same = value == recorded or _close(value, recorded)
    report.figures.update(
        {
            "correct": int(_close(value, row["answer"])),
            "correct in the recording": int(_close(recorded, row["answer"])),
            "values as recorded": int(same),
            "timed out": int(timed_out),
        }
    )
    said = f"{row['id']}: {value!r:.60}, recorded {recorded!r}"
    if not (job.result or (job.error and job.error.code == "program_failed")):
        report.faults.append(f"{row['id']}: {played.ending}")
    elif timed_out:
        report.notes.append(f"{said}; it timed out")
    elif isinstance(value, list) and value and _close(value[0], recorded):
        report.notes.append(f"{said}; the authors kept only the first of several values")
    elif not same:
        report.faults.append(f"{said}; {played.ending}")


def _close(value: Any, wanted: Any) -> bool:
    try:
        return isclose(float(value), float(wanted), rel_tol=1e-6)
    except (TypeError, ValueError, OverflowError):
        return False
