"""The part of the C API that the benchmark uses, over ctypes."""

import ctypes as c
from typing import Any, ClassVar

from cases import GROUP, KINDS, Case

TYPES = {"f32": 1, "f16": 2, "bf16": 3, "s32": 4, "s8": 5, "u8": 6, "f64": 7, "f8_e4m3": 9, "u4": 14}
BITS = {"f32": 32, "f16": 16, "bf16": 16, "s32": 32, "s8": 8, "f64": 64, "f8_e4m3": 8, "u4": 4}
ORDERS = {"r": 101, "c": 102}
A_SCALES, B_SCALES, B_ZERO_POINTS, BIAS, POST_OPERAND = 1, 2, 5, 9, 32
SCALAR_ZERO, SCALAR_ONE, BROADCAST_ROW_MAJOR = 1, 2, 4
MODES = {"tf32": 1, "int4": 8}
# The function and the binary operation of each fused kind.
FUSIONS = {"swish": (20, 103), "gelu": (6, 101)}

Operand = c.c_uint32 * 4
Grouped = c.c_uint32 * 6


class Sized(c.Structure):
    _fields_: ClassVar[Any] = (("struct_size", c.c_size_t),)

    def __init__(self, **fields: object) -> None:
        super().__init__(c.sizeof(self), **fields)


class Target(Sized):
    _fields_ = (("words", c.c_uint32 * 6),)


class PostOperand(Sized):
    _fields_ = (("words", c.c_uint32 * 3),)


class Problem(Sized):
    _fields_ = (
        ("operands", Operand * 3),
        ("scalars", c.c_uint32 * 2),
        ("mode", c.c_uint32),
        ("post_ops", c.c_void_p),
        ("scales", Grouped * 3),
        ("zero_points", Grouped * 3),
        ("group_sums", Grouped * 2),
        ("bias", Grouped),
        ("outputs", c.c_uint32 * 4),
        ("batch_dims", c.c_uint64),
    )


class SideArgument(Sized):
    _fields_ = (
        ("side", c.c_uint32),
        ("buffer", c.c_void_p),
        ("offset", c.c_int64),
        ("strides", c.c_int64 * 5),
        ("value", c.c_double),
    )


class Call(Sized):
    _fields_ = (
        ("sizes", c.c_int64 * 6),
        ("offsets", c.c_int64 * 3),
        ("scalars", c.c_float * 2),
        ("post_arguments", c.c_size_t * 2),
        ("batch", c.c_int64 * 4),
        ("batch_strides", c.c_int64 * 4 * 3),
        ("sides", c.POINTER(SideArgument)),
        ("side_count", c.c_size_t),
    )


class Strategy(Sized):
    _fields_ = (("text", c.c_char_p), ("words", c.c_uint32 * 7), ("modelled_cycles", c.c_float))


def call_of(case: Case, offsets: tuple[int, ...] = (0, 0, 0), sides: tuple[SideArgument, ...] = ()) -> Call:
    """With no padding in any tensor."""
    lds = [shape[order == "r"] for shape, order in zip(case.shapes(), case.orders + "r", strict=True)]
    return Call(
        sizes=(case.m, case.n, case.k, *lds),
        offsets=offsets,
        scalars=(1.0, 0.0),
        batch=(case.batch, 1, 1, 1),
        batch_strides=tuple((rows * cols * (case.batch > 1), 0, 0, 0) for rows, cols in case.shapes()),
        sides=(SideArgument * len(sides))(*sides),
        side_count=len(sides),
    )


class Library:
    """It makes kernels for an H100, or for a device once it has one."""

    def __init__(self, path: str) -> None:
        self.library = c.CDLL(path)
        self.library.ngenrs_last_error.restype = c.c_char_p
        self.target = Target()
        self.call("target_from_name", b"h100", c.byref(self.target))

    def attach(self, context: c.c_void_p, device: c.c_void_p, queue: c.c_void_p) -> None:
        self.device = self.create("device_from_opencl", context, device, queue)
        self.call("device_target", self.device, c.byref(self.target))
        self.cache = self.create("cache_create", self.device, c.c_size_t(4096))

    def call(self, name: str, *arguments: Any) -> None:
        if getattr(self.library, f"ngenrs_{name}")(*arguments) != 0:
            raise RuntimeError(f"ngenrs_{name}: {self.library.ngenrs_last_error().decode()}")

    def create(self, name: str, *arguments: Any) -> c.c_void_p:
        handle = c.c_void_p()
        self.call(name, *arguments, c.byref(handle))
        return handle

    def destroy(self, kind: str, *handles: c.c_void_p) -> None:
        for handle in handles:
            getattr(self.library, f"ngenrs_{kind}_destroy")(handle)

    def problem(self, case: Case) -> Problem:
        types = [TYPES[name] for name in KINDS[case.kind]]
        sizes = zip(KINDS[case.kind], case.shapes(), strict=True)
        starts = [BITS[name] * rows * cols // 8 * (case.batch > 1) | 64 for name, (rows, cols) in sizes]
        operands = zip(types, case.orders + "r", starts, strict=True)
        problem = Problem(
            operands=tuple((dtype, ORDERS[order], start & -start, 0) for dtype, order, start in operands),
            scalars=(SCALAR_ONE, SCALAR_ZERO),
            mode=MODES.get(case.kind, 0),
            batch_dims=case.batch > 1,
        )
        if case.kind == "fp8":
            problem.scales[0] = problem.scales[1] = Grouped(TYPES["f32"], 0, 0, ORDERS["r"])
        if case.kind == "int4":
            is_aligned = case.n % 16 == 0
            problem.scales[1] = Grouped(TYPES["bf16"], GROUP, 1, ORDERS["r"], 0, is_aligned)
            problem.zero_points[1] = Grouped(TYPES["u8"], GROUP, 1, ORDERS["r"], 0, is_aligned)
        if case.kind in FUSIONS:
            (function, operation), chain = FUSIONS[case.kind], self.create("post_ops_create", None)
            operand = PostOperand(words=(types[2], BROADCAST_ROW_MAJOR, case.n % 8 == 0))
            self.call("post_ops_append_eltwise", chain, function, *map(c.c_float, (case.kind == "swish", 0, 1)))
            self.call("post_ops_append_binary", chain, operation, c.byref(operand))
            problem.post_ops, problem.bias = chain, Grouped(types[2], 0, 1, ORDERS["r"], 0, 1)
        return problem

    def select(self, problem: Problem, call: Call) -> c.c_void_p:
        return self.create("gemm_select", c.byref(self.target), c.byref(problem), c.byref(call), c.c_int64(1))

    def strategies(self, case: Case) -> list[str]:
        """What the selector returns, the best first."""
        entries, count, strategy, texts = self.select(self.problem(case), call_of(case)), c.c_size_t(), Strategy(), []
        self.call("gemm_entries_count", entries, c.byref(count))
        for index in range(count.value):
            entry = self.create("gemm_entries_get", entries, c.c_size_t(index))
            self.call("gemm_entry_strategy", entry, c.byref(strategy))
            texts.append(strategy.text.decode())
        self.destroy("gemm_entries", entries)
        return texts

    def desc(self, problem: Problem, strategy: str) -> c.c_void_p:
        desc = self.create("gemm_desc_create", c.byref(self.target), c.byref(problem))
        self.call("gemm_desc_set_strategy", desc, strategy.encode())
        self.call("gemm_desc_finalize", desc)
        return desc

    def generate(self, problem: Problem, call: Call) -> None:
        """From a problem to the PTX of its best entry."""
        entries, desc = (
            self.select(problem, call),
            self.create("gemm_desc_create", c.byref(self.target), c.byref(problem)),
        )
        self.call("gemm_desc_set_entry", desc, self.create("gemm_entries_get", entries, c.c_size_t(0)))
        self.call("gemm_desc_finalize", desc)
        self.destroy("binary", self.create("gemm_generate", desc))
        self.destroy("gemm_desc", desc)
        self.destroy("gemm_entries", entries)

    def kernel(self, case: Case, strategy: str) -> c.c_void_p:
        desc = self.desc(self.problem(case), strategy)
        kernel = self.create("make_kernel", self.device, desc, self.cache)
        self.destroy("gemm_desc", desc)
        return kernel
