"""A case's random data, its result in f64, and torch's calls for it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.nn import functional

from binding import A_SCALES, B_SCALES, B_ZERO_POINTS, BIAS, POST_OPERAND
from cases import GROUP, KINDS, Case

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8_e4m3": torch.float8_e4m3fn,
    "s32": torch.int32,
    "s8": torch.int8,
}
# Of the error's norm to the result's: a few roundings to C's type, or of what is summed.
TOLERANCES = {"f64": 1e-13, "f32": 1e-5, "tf32": 2e-3, "f16": 1e-3, "swish": 1.5e-3, "int8": 0.0}
BF16_TOLERANCE = 8e-3
# Each copy of a tensor starts at a multiple of this.
ALIGNMENT = 512
# torch's int4 kernel is for few rows. Past this many, the peer is cuBLAS on weights that are already bf16.
MOST_INT4_ROWS = 64


@dataclass
class Work:
    # As they lie in memory.
    a: torch.Tensor
    b: torch.Tensor
    sides: dict[int, torch.Tensor]
    result: torch.Tensor
    # torch's calls, and what they take before the output.
    peer: Callable[..., torch.Tensor]
    peer_inputs: list[torch.Tensor]


def padded_bytes(tensor: torch.Tensor) -> int:
    return int(-(-tensor.nbytes // ALIGNMENT) * ALIGNMENT)


def copies_of(tensor: torch.Tensor, count: int) -> list[torch.Tensor]:
    """With its strides, which leave no gaps."""
    pitch, flat = padded_bytes(tensor) // tensor.element_size(), tensor.as_strided((tensor.numel(),), (1,))
    arena = torch.empty(count, pitch, dtype=tensor.dtype, device=tensor.device)
    arena[:, : len(flat)] = flat
    return list(arena.as_strided((count, *tensor.shape), (pitch, *tensor.stride())).unbind())


def error_of(found: torch.Tensor, result: torch.Tensor) -> float:
    return float((found.to(result.device).double().view(result.shape) - result).norm() / result.norm())


def random(type_name: str, *shape: int, spread: float = 1.0) -> torch.Tensor:
    values = torch.randn(shape, device="cuda")
    return ((32 * values).clamp(-128, 127) if type_name == "s8" else spread * values).to(DTYPES[type_name])


def int4_work(case: Case) -> Work:
    a, groups = random("bf16", case.m, case.k), (case.k // GROUP, case.n)
    codes = torch.randint(0, 16, (case.n, case.k), dtype=torch.uint8, device="cuda")
    scales = (0.01 + 0.01 * torch.rand(groups, device="cuda")).bfloat16()
    zeros = torch.randint(6, 10, groups, dtype=torch.uint8, device="cuda")
    weights = ((codes.mT.reshape(-1, GROUP, case.n).float() - zeros[:, None]) * scales[:, None]).reshape(-1, case.n)
    sides, result = {B_SCALES: scales, B_ZERO_POINTS: zeros}, a.double() @ weights.double()
    even, odd = codes[:, ::2], codes[:, 1::2]
    if case.m > MOST_INT4_ROWS:
        dense = weights.mT.contiguous().bfloat16().mT
        return Work(a, odd << 4 | even, sides, result, lambda a, b, out: torch.mm(a, b, out=out), [a, dense])
    # torch has the first weight in the high half of a byte, and computes (code - 8) * scale + offset.
    packed = torch._convert_weight_to_int4pack(even << 4 | odd, 8)
    pairs = torch.stack([scales, ((8 - zeros.float()) * scales).bfloat16()], dim=2)

    def peer(a: torch.Tensor, packed: torch.Tensor, pairs: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        return torch._weight_int4pack_mm(a, packed, GROUP, pairs)

    return Work(a, odd << 4 | even, sides, result, peer, [a, packed, pairs])


def fused_work(case: Case, stored: list[torch.Tensor], a: torch.Tensor, b: torch.Tensor) -> Work:
    bias, other = random(KINDS[case.kind][2], case.n), random(KINDS[case.kind][2], case.m, case.n)

    def peer(
        a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor, other: torch.Tensor, out: torch.Tensor
    ) -> torch.Tensor:
        torch.addmm(bias, a, b, out=out)
        if case.kind == "swish":
            return functional.silu(out, inplace=True).mul_(other)
        return torch.add(functional.gelu(out), other, out=out)

    inputs = [a, b, bias, other]
    a, b, wide_bias, wide_other = (tensor.double() for tensor in inputs)
    result = peer(a, b, wide_bias, wide_other, torch.empty_like(wide_other))
    return Work(stored[0], stored[1], {BIAS: bias, POST_OPERAND: other}, result, peer, inputs)


def work_of(case: Case) -> Work:
    torch.backends.cuda.matmul.allow_tf32 = case.kind == "tf32"
    if case.kind == "int4":
        return int4_work(case)
    batch, spreads = [case.batch] * (case.batch > 1), [1.0, 1.0 if case.kind == "fp8" else case.k**-0.5]
    stored = [
        random(name, *batch, *shape[:: 1 if order == "r" else -1], spread=spread)
        for name, shape, order, spread in zip(KINDS[case.kind], case.shapes(), case.orders, spreads, strict=False)
    ]
    a, b = (tensor if order == "r" else tensor.mT for tensor, order in zip(stored, case.orders, strict=True))
    if case.kind in ("swish", "gelu"):
        return fused_work(case, stored, a, b)
    result = a.double() @ b.double()
    if case.kind == "fp8":
        scales = [torch.tensor(scale, device="cuda") for scale in (0.5, 0.125)]

        def peer(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
            return torch._scaled_mm(a, b, *scales, out_dtype=out.dtype, out=out)

        return Work(stored[0], stored[1], {A_SCALES: scales[0], B_SCALES: scales[1]}, result / 16, peer, [a, b])
    multiply = torch._int_mm if case.kind == "int8" else torch.bmm if batch else torch.mm
    return Work(stored[0], stored[1], {}, result, lambda a, b, out: multiply(a, b, out=out), [a, b])


class Stream:
    """CUDA's clock, as `opencl.Queue` has OpenCL's."""

    # No H100's clock is faster.
    HERTZ = 2e9

    def __init__(self) -> None:
        self.events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]

    def start(self, hold: float) -> None:
        torch.cuda._sleep(int(hold * self.HERTZ))
        self.events[0].record()

    def stop(self) -> None:
        self.events[1].record()

    def elapsed(self) -> float:
        self.events[1].synchronize()
        return float(self.events[0].elapsed_time(self.events[1])) * 1e-3
