"""Times ngenrs, through its C API, beside cuBLAS, torch and CLBlast on a Hopper GPU, and checks every result.

With --layers it runs every row of the table in docs/performance.md. Cases may also be named: KIND:ORDERS:[BATCHx]MxNxK.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import report
from binding import Library, call_of
from cases import Case, table
from opencl import Queue


@cache
def attached(path: str) -> tuple[Library, Queue]:
    library, queue = Library(path), Queue()
    library.attach(queue.context, queue.device, queue.queue)
    return library, queue


def compile_seconds(path: str, kernel: tuple[Case, str]) -> float:
    library, began = attached(path)[0], time.perf_counter()
    library.kernel(*kernel)
    return time.perf_counter() - began


def chosen(options: argparse.Namespace, case: Case) -> list[str]:
    selected = attached(options.library)[0].strategies(case)
    return selected[: options.entries] + [f"{selected[0]} {change}" for change in options.change]


def precompile(options: argparse.Namespace, cases: list[Case]) -> tuple[dict[Case, list[str]], list[float]]:
    """Has other processes fill the driver's disk cache. Gives each case's strategies, and each kernel's time.

    This process must not have used the GPU yet: its children would not find it.
    """
    with ProcessPoolExecutor(min(8, os.cpu_count() or 1), multiprocessing.get_context("fork")) as pool:
        strategies = dict(zip(cases, pool.map(partial(chosen, options), cases), strict=True))
        kernels = {
            (case.kind, case.orders, case.batch > 1, strategy): (case, strategy)
            for case, texts in strategies.items()
            for strategy in texts
        }
        return strategies, list(pool.map(partial(compile_seconds, options.library), kernels.values()))


def measure(options: argparse.Namespace) -> dict[str, Any]:
    rows = table(options.layers, options.seed, options.count) if options.layers else {}
    rows = {name: cases for name, cases in (rows | {"named": options.cases}).items() if options.row in name}
    strategies, compiles = precompile(options, [case for cases in rows.values() for case in cases])

    # Imported here, so that neither a report nor the processes that compile need torch.
    import torch

    from race import Race

    library, queue = attached(options.library)
    race = Race(library, queue, options.clblast)
    torch.manual_seed(options.seed)
    query = ["nvidia-smi", "--query-gpu=name,power.limit,driver_version", "--format=csv,noheader"]
    results: dict[str, Any] = {
        "machine": f"{subprocess.check_output(query, text=True).strip()}, torch {torch.__version__}",
        "seed": options.seed,
        "copy_bandwidth": race.copy_bandwidth(),
        "compile_seconds": compiles,
        "cases": [],
    }
    for row, case in ((row, case) for row, cases in rows.items() for case in cases):
        seconds, size = race.run(case, strategies[case], options.rounds)
        generate = partial(library.generate, library.problem(case), call_of(case))
        results["cases"].append(
            {
                "row": row,
                "case": str(case),
                "bytes": size,
                "strategy": strategies[case][0],
                "seconds": seconds,
                "ptx_seconds": statistics.median(timeit.repeat(generate, number=1, repeat=5)),
            }
        )
        for name in strategies[case]:
            ours, theirs = seconds[name], seconds["torch"]
            print(
                f"{case!s:28} {ours * 1e6:8.1f} us, torch {theirs * 1e6:8.1f} us, {theirs / ours:.2f}x {name}",
                flush=True,
            )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Case.parse)
    parser.add_argument("--library", default="target/release/libngenrs.so")
    parser.add_argument("--clblast", default="libclblast.so.1")
    parser.add_argument("--layers", type=Path, help="benchdnn's option_set_fwks_llm_gpu, from oneDNN's sources")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=90, help="how many dense layers to sample")
    parser.add_argument("--row", default="", help="run only the rows that have this in their name")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--entries", type=int, default=1, help="how many of the selector's entries to time")
    parser.add_argument("--change", action="append", default=[], help="also time the best entry with these fields")
    parser.add_argument("--save", type=Path, help="write all figures to this JSON file")
    parser.add_argument("--load", type=Path, help="measure nothing, and report on what --save wrote")
    parser.add_argument("--chart", type=Path, help="draw every case's ratio in this SVG file; it needs matplotlib")
    options = parser.parse_intermixed_args()
    if not (options.cases or options.layers or options.load):
        parser.error("name cases, or give --layers or --load")
    results = json.loads(options.load.read_text()) if options.load else measure(options)
    if options.save:
        options.save.write_text(json.dumps(results, indent=1))
    print(report.table(results))
    if options.chart:
        report.chart(results, options.chart)


if __name__ == "__main__":
    main()
