"""Times ngenrs against cuBLAS (through torch) on a Hopper GPU, in turns, on the same random data.

A case is TYPE:ORDERS:MxNxK, where ORDERS is `r` or `c` for each of A and B; C is row-major. Each figure is the median
over rounds of back-to-back launches, by the host's clock. Every result is checked against an f32 product.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch  # type: ignore[import-not-found, unused-ignore]

from binding import COL_MAJOR, ROW_MAJOR, TYPES, Gpu, Matrix, describe

CASES = [
    "bf16:rc:4096x4096x4096",
    "bf16:rc:8192x8192x8192",
    "bf16:rr:4096x4096x4096",
    "bf16:rr:8192x8192x8192",
    "bf16:cr:4096x4096x4096",
    "bf16:cc:4096x4096x4096",
    "f16:rc:4096x4096x4096",
    "f16:rc:8192x8192x8192",
    "bf16:rc:2048x2048x2048",
    "bf16:rc:1024x1024x1024",
    "f16:rr:512x4096x4096",
    "bf16:rc:2048x14336x4096",
    "bf16:rc:2048x4096x14336",
    "bf16:rc:1x14336x4096",
    "bf16:rc:16x14336x4096",
    "bf16:rc:16x4096x14336",
    "bf16:rc:128x14336x4096",
    "bf16:rc:2048x50257x768",
    "bf16:rc:4095x4095x4095",
    "bf16:rc:4094x4094x4094",
    "s8:rc:4096x4096x4096",
    "s8:rr:4096x4096x4096",
    "f32:rr:4096x4096x4096",
]
# Of the error's norm to the result's: twice what rounding to C's type gives.
TOLERANCES = {"bf16": 4e-3, "f16": 5e-4, "f32": 1e-5, "s32": 1e-6}

Side = tuple[Callable[[], object], Callable[[], object]]


def random_matrix(type_name: str, order: str, rows: int, cols: int) -> Matrix:
    dtype = TYPES[type_name][1]
    values = torch.randn(rows * cols, device="cuda")
    storage = (values if dtype.is_floating_point else (32 * values).clamp(-128, 127)).to(dtype).cpu()
    return Matrix(
        type_name, *((ROW_MAJOR, (rows, cols), cols) if order == "r" else (COL_MAJOR, (rows, cols), rows)), 0, storage
    )


def seconds_per_launch(side: Side, launches: int) -> float:
    launch, finish = side
    # The GPU changes context here, outside the timed part.
    launch()
    finish()
    start = time.perf_counter()
    for _ in range(launches):
        launch()
    finish()
    return (time.perf_counter() - start) / launches


def race(sides: list[Side], rounds: int, round_seconds: float) -> list[float]:
    """Each side's median time. The order changes from round to round, because the GPU slows as it warms."""
    counts = [max(1, int(round_seconds / seconds_per_launch(side, 2))) for side in sides]
    times: list[list[float]] = [[] for _ in sides]
    for index in range(rounds):
        for side in list(range(len(sides)))[:: -1 if index % 2 else 1]:
            times[side].append(seconds_per_launch(sides[side], counts[side]))
    return [statistics.median(side) for side in times]


def run_case(gpu: Gpu, case: str, options: argparse.Namespace) -> None:
    type_name, orders, sizes = case.split(":")
    m, n, k = map(int, sizes.split("x"))
    a, b = random_matrix(type_name, orders[0], m, k), random_matrix(type_name, orders[1], k, n)
    c = random_matrix("s32" if type_name == "s8" else type_name, "r", m, n)
    problem, call = describe([a, b, c], 1.0, 0.0)
    buffers = [gpu.upload(matrix.storage) for matrix in (a, b, c)]
    x, y, z = (matrix.view().cuda() for matrix in (a, b, c))
    reference = x.float() @ y.float()

    selected = gpu.strategies(problem, call)
    strategies = selected[: options.entries] + [f"{selected[0]} {change}" for change in options.change]
    sides: list[Side] = [
        (partial(torch._int_mm if type_name == "s8" else torch.mm, x, y, out=z), torch.cuda.synchronize)
    ]
    for strategy in strategies:
        launch = partial(gpu.call, "kernel_launch", gpu.kernel(problem, strategy), ctypes.byref(call), *buffers)
        gpu.copy("write", buffers[2], c.storage.zero_())
        launch()
        gpu.copy("read", buffers[2], c.storage)
        error = float((c.view().cuda().float() - reference).norm() / reference.norm())
        if not error <= TOLERANCES[c.type_name]:
            raise SystemExit(f"{case}: '{strategy}' has a relative error of {error}")
        sides.append((launch, partial(gpu.call, "device_finish", gpu.device)))

    theirs, *ours = race(sides, options.rounds, options.round_ms / 1000)
    for strategy, seconds in zip(strategies, ours, strict=True):
        figures = [f"{each * 1e6:8.1f} us {2e-12 * m * n * k / each:6.1f} TFLOP/s" for each in (seconds, theirs)]
        print(f"{case:24} {figures[0]} | cuBLAS {figures[1]} | {theirs / seconds:.2f}x | {strategy}", flush=True)
    gpu.destroy("buffer", *buffers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libngenrs.so")
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--round-ms", type=float, default=10)
    parser.add_argument("--entries", type=int, default=1, help="how many of the selector's entries to time")
    parser.add_argument("--change", action="append", default=[], help="also time the best entry with these fields")
    options = parser.parse_intermixed_args()
    gpu = Gpu(options.library)
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for case in options.cases:
        run_case(gpu, case, options)


if __name__ == "__main__":
    main()
