"""One name means one class."""

import ast
from collections import defaultdict

from harness import ROOT


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for folder in ("pipeline", "workers", "service", "migrations"):
        for file in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    homes[node.name].append(str(file.relative_to(ROOT)))
    assert "Job" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
