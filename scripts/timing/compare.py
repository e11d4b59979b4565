#!/usr/bin/env python3
"""Compares the timing model with outside figures, and prints the tables of docs/timing-model.md.

  igc        with IGC's cycle estimates, for the layer's test kernels that run straight through
  published  with published speeds, for oneDNN's large f16 GEMM

NGENRS_ONEDNN names the folder of scripts/build-onednn. NGENRS_LAYER and NGENRS_LAYER_TESTS name a layer and the
layer's test program that are already built.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# TFLOP/s of f16 or bf16: oneMKL on one stack of a Max 1550 (ALCF, 263 to 273), PyTorch on an Arc A770, and sycl-tla
# on a Battlemage card.
PUBLISHED = {"pvc": 268.0, "dg2": 93.0, "bmg": 90.0}
# IGC's estimate counts each instruction once, so a thread must execute nearly all of them, and none twice.
LEAST_COVERAGE = 0.9
# The code that loads local ids, which the hardware makes, and the hash after the end of the thread.
NEVER_EXECUTED = 12
# IGC schedules a longer block in pieces, and keeps the file of the last alone.
SCHEDULER_WINDOW = 4096
# By default IGC shortens each latency, for the threads that would hide it. Here it schedules for one, with
# its data in L3.
IGC_OPTIONS = "-dumpVISAJsonStatsVerbose -dontUseMultiThreadedLatencies -ignoreL1Hit -dumpSchedule"

Report = dict[str, Any]


def run(command: list[Any], **variables: Any) -> str:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    arguments = [str(word) for word in command]
    return subprocess.run(arguments, env=environment, cwd=ROOT, check=True, text=True, stdout=subprocess.PIPE).stdout


def reports(command: list[Any], **variables: Any) -> list[Report]:
    """Returns what the layer says of each launch of a command."""
    with tempfile.NamedTemporaryFile("r") as file:
        run(command, NGENRS_LAYER_REPORT=file.name, **variables)
        return [json.loads(line) for line in file]


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def igc_estimate(stats: Path) -> Report:
    """Returns a kernel's statistics, with the sum of the cycles that its basic blocks are scheduled for."""
    schedules = stats.parent.glob(stats.name.replace("stats.json", "bb*.schedule"))
    cycles = sum(int(file.read_text().splitlines()[-1].split()[0]) + 1 for file in schedules)
    return {**json.loads(stats.read_text())[0], "cycles": cycles}


def igc_errors(generation: str) -> dict[str, float]:
    built = os.environ.get("NGENRS_LAYER_TESTS")
    tests = [built] if built else ["cargo", "test", "--quiet", "-p", "ngenrs-layer", "--test", "layer", "--"]
    with tempfile.TemporaryDirectory() as folder:
        launches = reports(
            [*tests, "--exact", f"kernels::{generation}"],
            IGC_VISAOptions=IGC_OPTIONS,
            IGC_ShaderDumpEnable=1,
            IGC_DumpToCustomDir=folder,
            NEO_CACHE_PERSISTENT=0,
        )
        stats = [igc_estimate(file) for file in Path(folder).rglob("*.stats.json")]
    errors = {}
    for launch in launches:
        thread = launch["lone_thread"]
        estimates = [entry for entry in stats if entry["name"] == launch["kernel"]]
        # With several, IGC tried several SIMD widths, and nothing says which it kept.
        if len(estimates) != 1 or thread["instructions"] != thread["distinct_instructions"]:
            continue
        length = estimates[0]["numAsmCount"]
        if length <= SCHEDULER_WINDOW and thread["instructions"] >= LEAST_COVERAGE * length - NEVER_EXECUTED:
            errors[launch["kernel"]] = thread["cycles"] / estimates[0]["cycles"] - 1
    return errors


def compare_with_igc(generations: list[str]) -> None:
    header("Generation", "Kernels", "Median error", "Within 25%", "Lowest", "Highest")
    for generation in generations or ["xehpg", "xehpc", "xe2", "xe3"]:
        errors = igc_errors(generation)
        if not errors:
            raise SystemExit(f"the layer's tests ran no straight kernel on '{generation}'")
        extremes = [pick(errors, key=lambda name: errors[name]) for pick in (min, max)]
        row(
            generation,
            len(errors),
            f"{statistics.median(errors.values()):+.0%}",
            sum(abs(error) <= 0.25 for error in errors.values()),
            *(f"{errors[name]:+.0%} ({name.removeprefix('test_')})" for name in extremes),
        )


def compare_with_published(gpus: list[str]) -> None:
    libraries = Path(os.environ.get("NGENRS_ONEDNN", ROOT / "target/onednn")).resolve() / "onednn/src"
    matmul = [run([ROOT / "scripts/build-matmul"]).strip(), "run", "--dt=f16", "--stag=ab", "--wtag=ab", "--dtag=ab"]
    header("GPU", "Modelled TFLOP/s", "Published", "Error")
    for gpu in gpus or list(PUBLISHED):
        command = ["timeout", 600, ROOT / "scripts/simulate", gpu, *matmul, "4096x4096:4096x4096"]
        # The launches that pack the operands are a part.
        launches = reports(command, LD_LIBRARY_PATH=libraries, NGENRS_LAYER_TIME="modelled-only")
        tflops = 2 * 4096**3 / sum(launch.get("modelled_us", 0) for launch in launches) / 1e6
        row(gpu, f"{tflops:.0f}", f"{PUBLISHED[gpu]:.0f}", f"{tflops / PUBLISHED[gpu] - 1:+.0%}")


def main() -> None:
    tables = {"igc": compare_with_igc, "published": compare_with_published}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("gpus", nargs="*", help="generations for igc, and products for published")
    options = parser.parse_args()
    if options.table == "published" and not set(options.gpus) <= set(PUBLISHED):
        parser.error(f"there are published figures for {', '.join(PUBLISHED)}")
    try:
        tables[options.table](options.gpus)
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"{error.stdout}{error}") from None


if __name__ == "__main__":
    main()
