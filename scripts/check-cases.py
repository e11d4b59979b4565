#!/usr/bin/env python3
"""Generates every supported problem of some benchdnn batch files, and runs a seeded sample on each generation."""

import argparse
import json
import math
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from typing import Any

GENERATIONS = ["gen9", "gen11", "xelp", "xehp", "xehpg", "xehpc", "xe2", "xe3", "xe3p"]
MOST_PRODUCTS = 2_000_000


def matmul(command: str, *arguments: str) -> list[dict[str, Any]]:
    # The exit status is 1 whenever a problem is unsupported, so the reports decide.
    ran = subprocess.run([command, "matmul", "--json", *arguments], stdout=subprocess.PIPE, text=True, check=False)
    if ran.returncode not in (0, 1):
        sys.exit(f"ngenrs matmul {' '.join(arguments)} ended with {ran.returncode}")
    return [json.loads(line) for line in ran.stdout.splitlines()]


def is_small(problem: str) -> bool:
    shapes = re.search(r"(?:^| )(\d+(?:x\d+)+):(\d+(?:x\d+)+)", problem)
    assert shapes, problem
    source, weights = ([int(size) for size in shape.split("x")] for shape in shapes.groups())
    return math.prod(source) * weights[-1] <= MOST_PRODUCTS and not re.search(r"\d{8}", problem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the ngenrs program")
    parser.add_argument("files", nargs="+")
    parser.add_argument("--sample", type=int, default=100, help="problems to run on each generation")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    reports = [
        report
        for file in options.files
        for report in matmul(options.command, "--device=sim:xe2", "--mode=I", f"--batch={file}")
    ]
    print("generated for xe2:", dict(Counter(report["status"] for report in reports)))
    wrong = [report for report in reports if report["status"] not in ("created", "unsupported")]
    small = sorted({r["problem"] for r in reports if r["status"] == "created" and is_small(r["problem"])})

    chooser = random.Random(options.seed)
    passed = 0
    for generation in GENERATIONS:
        with tempfile.NamedTemporaryFile("w") as batch:
            batch.writelines(f"--reset {problem}\n" for problem in chooser.sample(small, options.sample))
            batch.flush()
            results = matmul(options.command, f"--device=sim:{generation}", f"--batch={batch.name}")
        assert len(results) == options.sample, f"{generation} reported {len(results)} problems"
        passed += sum(result["status"] == "passed" for result in results)
        wrong += [result for result in results if result["status"] != "passed"]
    for report in wrong:
        print(f"{report['status']} on {report['device']}: {report['problem']}: {report['message']}")
    print(f"cases: {passed} passed, {len(wrong)} failed")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
