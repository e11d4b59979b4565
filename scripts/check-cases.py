#!/usr/bin/env python3
"""Runs oneDNN's matmul suites through `ngenrs matmul`, and prints the counts that docs/conformance.md gives.

It fails on a wrong result, and on a refusal for any but the known causes.
"""

import argparse
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Report = dict[str, Any]

GENERATIONS = ["gen9", "gen11", "xelp", "xehp", "xehpg", "xehpc", "xe2", "xe3", "xe3p"]
LLM_GENERATIONS = ["xelp", "xehpg", "xehpc", "xe2", "xe3", "xe3p"]
PARTS = ["llm", "gpu", "tenth", "large", "faults", "entries"]
KNOWN_REFUSALS = {
    "dropout": "dropout is not supported",
    "a blocked tag": "blocked layouts are not supported",
    "zero points with float weights": "zero points need integer weights",
    "a sum post-op of another size": "of another size, is not supported",
    "f64, which the GPU lacks": r"(has no|lacks) f64|f64 is not supported on",
}
LEAST_GENERATED = 21_000
ENTRY_SAMPLE = 20
LINES_PER_PROCESS = 100


def shapes(problem: str) -> str:
    found = re.search(r"(?:^| )(\d+(?:x\d+)+:\d+(?:x\d+)+)", problem)
    return found.group(1) if found else ""


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Checker:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.failures = 0
        self.band = f"{options.least_gflop:g} to {options.gflop:g} GFLOP"

    def listed(self, name: str) -> list[str]:
        arguments = [self.options.command, "matmul", "--mode=L", f"--batch={self.options.cases / name}"]
        lines = subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
        return [line.removeprefix("--reset ") for line in lines]

    def sample(self, problems: Sequence[str], name: str, part: float = 1.0) -> list[str]:
        """The same for a seed and a name, whatever else is run."""
        count = max(1, round(len(problems) * part * self.options.sample))
        return random.Random(f"{self.options.seed} {name}").sample(problems, min(count, len(problems)))

    def devices(self, generations: Iterable[str]) -> list[str]:
        return self.options.device or [f"sim:{generation}" for generation in generations]

    def run_process(self, device: str, flags: Sequence[str], problems: Sequence[str]) -> list[Report]:
        with tempfile.NamedTemporaryFile("w") as batch:
            batch.writelines(f"--reset {problem}\n" for problem in problems)
            batch.flush()
            arguments = [
                self.options.command,
                "matmul",
                "--json",
                f"--device={device}",
                *flags,
                f"--batch={batch.name}",
            ]
            # One process for each core leaves none idle, and no thread waiting.
            environment = {"RAYON_NUM_THREADS": "1", **os.environ}
            ran = subprocess.run(arguments, capture_output=True, text=True, check=False, env=environment)
        reports: list[Report] = [json.loads(line) for line in ran.stdout.splitlines()]
        if ran.returncode in (0, 1, 2) and reports:
            return reports
        if len(problems) == 1:
            message = f"ngenrs ended with {ran.returncode}: {' '.join(ran.stderr.split())}"
            return [{"problem": problems[0], "device": device, "status": "failed", "message": message}]
        # The process died, in the last problem that it reported on or in the next.
        finished = {report["problem"] for report in reports} - {report["problem"] for report in reports[-1:]}
        rest = [problem for problem in problems if problem not in finished]
        again = [self.run_process(device, flags, part) for part in (rest[:1], rest[1:2], rest[2:]) if part]
        return [report for report in reports if report["problem"] in finished] + [it for part in again for it in part]

    def run(self, device: str, flags: Sequence[str], problems: Sequence[str]) -> list[Report]:
        """Problems of one shape share a process, which runs those that are the same to the library only once."""
        by_shape = defaultdict(list)
        for problem in problems:
            by_shape[shapes(problem)].append(problem)
        most = min(LINES_PER_PROCESS, len(problems) // (4 * self.options.jobs) + 1)
        batches: list[list[str]] = []
        for group in by_shape.values():
            if not batches or len(batches[-1]) + len(group) > most:
                batches.append([])
            batches[-1] += group
        reports = []
        with ThreadPoolExecutor(self.options.jobs) as pool:
            for done in pool.map(lambda batch: self.run_process(device, flags, batch), batches):
                reports += done
                if sys.stderr.isatty():
                    print(f"{len(reports)} reports on {len(problems)} problems", end="\r", file=sys.stderr)
        return reports

    def step(self, title: str, device: str, flags: Sequence[str], problems: Sequence[str]) -> list[Report]:
        """Prints the counts and the failures, and returns the reports of the problems that went well."""
        start = processor_seconds()
        reports = self.run(device, flags, problems)
        counts: Counter[str] = Counter()
        for report in reports:
            status, message = report["status"], report["message"]
            cause = next((name for name, text in KNOWN_REFUSALS.items() if re.search(text, message)), None)
            if status in ("unsupported", "invalid") and cause:
                status = f"{status} for {cause}"
            elif status not in ("created", "passed"):
                self.failures += 1
                print(f"FAILED on {device}: {report['problem']} [{report.get('strategy', '')}] {status}: {message}")
            counts[status] += 1
        good = [report for report in reports if report["status"] in ("created", "passed")]
        facts = [f"{len({report['kernel'] for report in good})} distinct kernels"]
        if "--mode=I" not in flags:
            facts.append(f"{sum('same_as' not in report for report in good)} distinct launches")
        facts.append(f"{processor_seconds() - start:.0f} s of processor time")
        outcomes = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        print(f"{title} on {device}, {len(problems)} problems: {outcomes} ({', '.join(facts)})", flush=True)
        if self.options.reports:
            with self.options.reports.open("a") as file:
                file.writelines(json.dumps({"step": title, **report}) + "\n" for report in reports)
        return good

    def small(self, reports: Iterable[Report]) -> list[str]:
        least, most = 1e9 * self.options.least_gflop, 1e9 * self.options.gflop
        return [report["problem"] for report in reports if least <= report["flops"] < most]

    def llm(self) -> None:
        problems = self.listed("benchdnn/option_set_fwks_llm_gpu")
        for device in self.devices(LLM_GENERATIONS):
            created = self.step("LLM layers generated", device, ["--mode=I"], self.sample(problems, device))
            largest = {report["kernel"]: report["problem"] for report in sorted(created, key=lambda it: it["flops"])}
            self.step("LLM kernels run on a few tiles", device, ["--shrink"], list(largest.values()))

    def gpu(self) -> None:
        problems = self.sample(self.listed("benchdnn/test_matmul_gpu"), "gpu")
        for device in self.devices(["xe2"]):
            created = self.step("test_matmul_gpu generated", device, ["--mode=I"], problems)
            if self.options.sample == 1 and len(created) <= LEAST_GENERATED:
                self.failures += 1
                print(f"FAILED on {device}: {len(created)} problems were generated, not over {LEAST_GENERATED}")
            self.step(f"test_matmul_gpu of {self.band}", device, [], self.small(created))

    def tenth(self) -> None:
        problems = self.listed("benchdnn/test_matmul_gpu")
        for device in self.devices(generation for generation in GENERATIONS if generation != "xe2"):
            chosen = self.sample(problems, f"tenth {device}", 0.1)
            # A GPU's driver compiles each kernel that is loaded, so it is not asked until the problem runs.
            planner = device if device.startswith("sim:") else "sim:xe2"
            created = self.step("a tenth generated", planner, ["--mode=I"], chosen)
            self.step(f"a tenth of {self.band}", device, [], self.small(created))

    def large(self) -> None:
        for device in self.devices(GENERATIONS):
            self.step(
                "test_matmul_large_gpu generated", device, ["--mode=I"], self.listed("benchdnn/test_matmul_large_gpu")
            )

    def faults(self) -> None:
        for device in self.devices(GENERATIONS):
            is_shrunk = self.options.sample < 1 and device != "sim:xe2"
            title, flags = ("reported faults on a few tiles", ["--shrink"]) if is_shrunk else ("reported faults", [])
            self.step(title, device, flags, self.listed("reported-faults"))

    def entries(self) -> None:
        suites = [self.listed(f"benchdnn/{name}") for name in ("test_matmul_gpu", "option_set_fwks_llm_gpu")]
        for device in self.devices(GENERATIONS):
            shares = zip(suites, (0.8, 0.2), strict=True)
            chosen = [self.sample(it, f"entries {device}", share * ENTRY_SAMPLE / len(it)) for it, share in shares]
            self.step("every entry on a few tiles", device, ["--every-strategy", "--shrink"], chosen[0] + chosen[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the ngenrs program")
    parser.add_argument("cases", type=Path, help="a folder with reported-faults, and oneDNN's batch files in benchdnn/")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", action="append", help="run here, in place of each part's generations")
    parser.add_argument("--sample", type=float, default=1.0, help="the part of each set of problems to take")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gflop", type=float, default=1.0, help="run test_matmul_gpu's problems below this size")
    parser.add_argument("--least-gflop", type=float, default=0.0, help="and from this size on, to run in stages")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--reports", type=Path, help="append every report to this file, as JSON lines")
    checker = Checker(parser.parse_args())
    for part in checker.options.parts:
        getattr(checker, part)()
    print(f"cases: {checker.failures} failed")
    sys.exit(bool(checker.failures))


if __name__ == "__main__":
    main()
