"""Runs every entry that the selector returns for seeded random problems on a Hopper GPU, and compares C exactly.

Inputs are small integers, so every sum is exact in f32. Each kernel runs several sizes, up to many tiles per
work-group. All of C's buffer is compared, padding included. Float inputs have NaN in their padding and in one element.
"""

import argparse
import ctypes
import random
import sys
from dataclasses import dataclass, replace

import torch  # type: ignore[import-not-found, unused-ignore]

from binding import COL_MAJOR, ROW_MAJOR, TYPES, Gpu, Matrix, describe

INPUTS = (
    [("bf16", "bf16"), ("f16", "f16")] * 4 + [("f32", "f32")] * 2 + [(a, b) for a in ("s8", "u8") for b in ("s8", "u8")]
)


@dataclass
class Form:
    """What an operand keeps from size to size, so that kernels are used again. Steps are in bytes."""

    type_name: str
    order: int
    step: int

    def matrix(self, rows: int, cols: int, dice: random.Random) -> Matrix:
        dtype = TYPES[self.type_name][1]
        unit = max(1, self.step // dtype.itemsize)
        lines, length = (rows, cols) if self.order == ROW_MAJOR else (cols, rows)
        ld = (length // unit + dice.randint(1, 2)) * unit
        storage = torch.full((unit + lines * ld + 64,), torch.nan if dtype.is_floating_point else 77, dtype=dtype)
        matrix = Matrix(self.type_name, self.order, (rows, cols), ld, unit, storage)
        low, high = (0, 7) if self.type_name == "u8" else (-4, 5)
        matrix.view().copy_(torch.randint(low, high, (rows, cols)))
        return matrix


def expected(a: Matrix, b: Matrix, c: Matrix, alpha: float, beta: float) -> torch.Tensor:
    result = alpha * (a.view().float() @ b.view().float()) + beta * c.view().float()
    if not c.storage.dtype.is_floating_point:
        limits = torch.iinfo(c.storage.dtype)
        result = result.nan_to_num().round().clamp(limits.min, limits.max)
    wanted = replace(c, storage=c.storage.clone())
    wanted.view().copy_(result)
    return wanted.storage


def check(gpu: Gpu, matrices: list[Matrix], alpha: float, beta: float) -> list[bool]:
    """Whether each entry was right."""
    a, b, c = matrices
    if a.storage.dtype.is_floating_point and min(a.shape) > 16:
        a.view()[5, 3] = torch.nan
    problem, call = describe(matrices, alpha, beta)
    wanted, got = expected(a, b, c, alpha, beta), torch.empty_like(c.storage)
    buffers = [gpu.upload(matrix.storage) for matrix in matrices]
    outcomes = []
    for strategy in gpu.strategies(problem, call):
        kernel = gpu.kernel(problem, strategy)
        gpu.copy("write", buffers[2], c.storage)
        gpu.call("kernel_launch", kernel, ctypes.byref(call), *buffers)
        gpu.copy("read", buffers[2], got)
        gpu.destroy("kernel", kernel)
        wrong = ((got != wanted) & ~(got.isnan() & wanted.isnan())).nonzero().flatten()
        outcomes.append(len(wrong) == 0)
        if len(wrong):
            first = int(wrong[0])
            operands = [(matrix.type_name, matrix.order, matrix.shape, matrix.ld) for matrix in matrices]
            print(
                f"WRONG {strategy} {operands} alpha={alpha} beta={beta}: {len(wrong)} elements, the first at", end=" "
            )
            print(f"{divmod(first - c.offset, c.ld)} is {got[first].item()}, not {wanted[first].item()}", flush=True)
    gpu.destroy("buffer", *buffers)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libngenrs.so")
    parser.add_argument("--problems", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gpu, dice, outcomes = Gpu(options.library), random.Random(options.seed), []
    torch.manual_seed(options.seed)
    for _ in range(options.problems):
        types = [*dice.choice(INPUTS), dice.choice(list(TYPES))]
        steps = [16, 16, dice.choice([16, 16, 4, 1])] if dice.random() < 0.6 else dice.choices([16, 4, 1], k=3)
        forms = [Form(name, dice.choice([ROW_MAJOR, COL_MAJOR]), step) for name, step in zip(types, steps, strict=True)]
        alpha, beta, multiple = (
            dice.choice([1.0, 1.0, -0.5]),
            dice.choice([0.0, 0.0, 1.0, 2.0]),
            dice.choice([16, 16, 1]),
        )
        for limits in [
            (40, 40, 40),
            (300, 300, 0),
            (600, 600, 1500),
            (24, 5000, 300),
            (5000, 24, 300),
            (3600, 3600, 400),
        ]:
            m, n, k = (-(-dice.randint(limit // 2, limit) // multiple) * multiple for limit in limits)
            shapes = [(m, k), (k, n), (m, n)]
            outcomes += check(
                gpu, [form.matrix(*shape, dice) for form, shape in zip(forms, shapes, strict=True)], alpha, beta
            )
    print(f"seed {options.seed}: {sum(outcomes)} of {len(outcomes)} launches were right")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
