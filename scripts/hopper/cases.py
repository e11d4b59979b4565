"""The benchmark's problems, and the seeded sample that makes each row of its table."""

import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

GROUP = 128
MODEL_WIDTHS = [768, 1536, 2048, 2560, 3584, 4096, 5120]
# The types of A, B and C.
KINDS = {
    "f16": ("f16", "f16", "f16"),
    "bf16": ("bf16", "bf16", "bf16"),
    "f32": ("f32", "f32", "f32"),
    "tf32": ("f32", "f32", "f32"),
    "f64": ("f64", "f64", "f64"),
    "fp8": ("f8_e4m3", "f8_e4m3", "bf16"),
    "int8": ("s8", "s8", "s32"),
    # With a bf16 scale and a u8 zero point for each GROUP weights along k.
    "int4": ("bf16", "u4", "bf16"),
    # A bias, the activation, and then a product with a matrix or a sum.
    "swish": ("f16", "f16", "f16"),
    "gelu": ("bf16", "bf16", "bf16"),
}


@dataclass(frozen=True)
class Case:
    """KIND:ORDERS:[BATCHx]MxNxK, where ORDERS is `r` or `c` for each of A and B. C is row-major."""

    kind: str
    orders: str
    batch: int
    m: int
    n: int
    k: int

    @staticmethod
    def parse(text: str) -> "Case":
        found = re.fullmatch(rf"({'|'.join(KINDS)}):([rc]{{2}}):(?:(\d+)x)?(\d+)x(\d+)x(\d+)", text)
        if not found:
            raise ValueError(f"'{text}' is not KIND:ORDERS:[BATCHx]MxNxK, with a kind among {', '.join(KINDS)}")
        kind, orders, *sizes = found.groups("1")
        case = Case(kind, orders, *map(int, sizes))
        if case.batch > 1 and kind not in ("f16", "bf16", "f32", "tf32", "f64"):
            raise ValueError(f"'{text}' has a batch, which torch's calls for {kind} do not take")
        return case

    def __str__(self) -> str:
        return f"{self.kind}:{self.orders}:{f'{self.batch}x' * (self.batch > 1)}{self.m}x{self.n}x{self.k}"

    def shapes(self) -> list[tuple[int, int]]:
        return [(self.m, self.k), (self.k, self.n), (self.m, self.n)]


def layers(path: Path) -> list[Case]:
    """The f16 and bf16 layers of a benchdnn file, and those with 4-bit weights in groups of GROUP."""
    found = []
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        shape = re.search(r"\s([\dx]+):([\dx]+)(_n\S*)?\s*$", line)
        if line.startswith("#") or not shape:
            continue
        options = dict(re.findall(r"--([\w-]+)=(\S*)", line))
        (*a_batch, m, k), (*b_batch, _, n) = ([int(size) for size in dims.split("x")] for dims in shape.groups()[:2])
        batch, weights = math.prod(b_batch), options.get("dt", "f32:f32").split(":")[:2][-1]
        rows = m * math.prod(a_batch) if batch == 1 else m
        order = "r" if options.get("wtag", "ab") in ("ab", "abc", "abcd") else "c"
        if weights in ("f16", "bf16"):
            found.append(Case(weights, "r" + order, batch, rows, n, k))
        elif weights in ("u4", "s4") and f"{GROUP}x1" in options.get("attr-scales", "") and n % 8 == 0:
            found.append(Case("int4", "rc", batch, rows, n, k))
    return found


def table(path: Path, seed: int, count: int) -> dict[str, list[Case]]:
    """The cases of each row. Dense layers give `count`, and the other sampled rows a third as many."""
    dice, every = random.Random(seed), layers(path)

    def sample(kinds: list[str], number: int, suits: Callable[[Case], bool]) -> list[Case]:
        chosen = dice.sample([case for case in every if suits(case)], number)
        return [replace(case, kind=kinds[index % len(kinds)]) for index, case in enumerate(chosen)]

    def is_linear(case: Case) -> bool:
        return (case.kind, case.orders, case.batch, case.n % 16, case.k % 16) == ("f16", "rc", 1, 0, 0)

    def listed(*texts: str) -> list[Case]:
        return [Case.parse(text) for text in texts]

    def squares(kind: str, *sizes: int) -> list[Case]:
        return [Case(kind, "rc", 1, size, size, size) for size in sizes]

    def prompt(order: str) -> Case:
        width = dice.choice(MODEL_WIDTHS)
        n, k = dice.choice([(width, width), (3 * width, width), (width, 3 * width), (width // 4, width)])
        return Case("bf16", "r" + order, 1, int(2 ** dice.uniform(5, 12)), n, k)

    few, large = max(1, count // 3), ["14336x4096", "4096x14336", "28672x8192"]
    return {
        "dense, model shapes": sample(["f16", "bf16"], count, lambda case: case.kind != "int4"),
        "dense, squares": squares("bf16", 256, 512, 1024, 2048, 4096, 8192) + squares("f16", 4096),
        "dense, other layouts": listed(*(f"bf16:{orders}:4096x4096x4096" for orders in ("rr", "cr", "cc"))),
        "dense, large layers": listed(*(f"bf16:rc:{m}x{layer}" for m in (1, 16, 128, 2048) for layer in large[:2])),
        "dense, odd sizes": squares("bf16", 1001, 3000, 4094, 4095) + listed("bf16:rc:2048x50257x768"),
        "dense, batches": listed("f16:rc:32x1024x1024x128", "f16:rr:32x1024x128x1024", "bf16:rc:8x2048x2048x2048"),
        "fused": sample(["swish", "gelu"], few, is_linear)
        + listed("swish:rc:2048x14336x4096", "gelu:rc:4096x4096x4096"),
        "int4, model shapes": sample(["int4"], few, lambda case: case.kind == "int4" and case.m <= 32),
        "int4, large layers": listed(*(f"int4:rc:{m}x{layer}" for m in (1, 16, 32) for layer in large)),
        "fp8": sample(["fp8"], few, is_linear) + squares("fp8", 2048, 4096, 8192),
        "int8": sample(["int8"], few, lambda case: is_linear(case) and case.m > 16) + squares("int8", 2048, 4096, 8192),
        "f32": squares("f32", 256, 512, 1024, 2048, 4096, 8192)
        + listed("f32:rr:4096x4096x4096", "f32:cr:3001x3001x3001"),
        "tf32": listed("tf32:rc:4096x4096x4096", "tf32:rr:4096x4096x4096"),
        "f64": listed("f64:rc:4096x4096x4096", "f64:rr:2048x2048x2048"),
        "int4, many rows": listed("int4:rc:512x4096x4096", "int4:rc:2048x14336x4096"),
        "dense, prompts": [prompt(order) for order in "cccr" * max(1, count // 9)],
    }
