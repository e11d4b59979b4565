"""The part of the C API that the GPU scripts use, over ctypes and torch tensors."""

import ctypes as c
from dataclasses import dataclass
from typing import Any, ClassVar

import torch  # type: ignore[import-not-found, unused-ignore]

TYPES = {
    "f32": (1, torch.float32),
    "f16": (2, torch.float16),
    "bf16": (3, torch.bfloat16),
    "s32": (4, torch.int32),
    "s8": (5, torch.int8),
    "u8": (6, torch.uint8),
}
ROW_MAJOR, COL_MAJOR = 101, 102
SCALAR_KINDS = {0.0: 1, 1.0: 2}


class Sized(c.Structure):
    _fields_: ClassVar[Any] = (("struct_size", c.c_size_t),)

    def __init__(self, *fields: object) -> None:
        super().__init__(c.sizeof(self), *fields)


class Target(Sized):
    _fields_ = (("words", c.c_uint32 * 6),)


class Problem(Sized):
    _fields_ = (
        ("operands", c.c_uint32 * 12),
        ("alpha", c.c_uint32),
        ("beta", c.c_uint32),
        ("mode", c.c_uint32),
        ("post_ops", c.c_void_p),
    )


class Call(Sized):
    _fields_ = (
        ("sizes", c.c_int64 * 9),
        ("alpha", c.c_float),
        ("beta", c.c_float),
        ("post_arguments", c.c_void_p),
        ("post_argument_count", c.c_size_t),
    )


class Strategy(Sized):
    _fields_ = (("text", c.c_char_p), ("words", c.c_uint32 * 7), ("modelled_cycles", c.c_float))


@dataclass
class Matrix:
    """A strided view of a flat tensor on the host."""

    type_name: str
    order: int
    shape: tuple[int, int]
    ld: int
    offset: int
    storage: torch.Tensor

    def view(self) -> torch.Tensor:
        strides = (self.ld, 1) if self.order == ROW_MAJOR else (1, self.ld)
        return self.storage.as_strided(self.shape, strides, self.offset)

    def words(self) -> list[int]:
        start = self.offset * self.storage.element_size() | 64
        return [TYPES[self.type_name][0], self.order, start & -start, 0]


def describe(matrices: list[Matrix], alpha: float, beta: float) -> tuple[Problem, Call]:
    """The problem and the call for A, B and C."""
    (m, k), (_, n) = matrices[0].shape, matrices[1].shape
    words = tuple(word for matrix in matrices for word in matrix.words())
    sizes = (m, n, k, *(matrix.ld for matrix in matrices), *(matrix.offset for matrix in matrices))
    return Problem(words, SCALAR_KINDS.get(alpha, 0), SCALAR_KINDS.get(beta, 0)), Call(sizes, alpha, beta)


class Gpu:
    """The library on the first supported GPU."""

    def __init__(self, library: str) -> None:
        self.library = c.CDLL(library)
        self.library.ngenrs_last_error.restype = c.c_char_p
        self.device = self.create("device_create_best")
        self.target = Target()
        self.call("device_target", self.device, c.byref(self.target))
        if self.target.words[0] != 256:
            raise SystemExit("there is no Hopper GPU among the OpenCL devices")
        self.cache = self.create("cache_create", self.device, c.c_size_t(1024))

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

    def copy(self, direction: str, buffer: c.c_void_p, host: torch.Tensor) -> None:
        self.call(f"buffer_{direction}", buffer, c.c_size_t(0), c.c_size_t(host.nbytes), c.c_void_p(host.data_ptr()))

    def upload(self, host: torch.Tensor) -> c.c_void_p:
        buffer = self.create("buffer_create", self.device, c.c_size_t(host.nbytes))
        self.copy("write", buffer, host)
        return buffer

    def strategies(self, problem: Problem, call: Call) -> list[str]:
        """What the selector returns, the best first."""
        entries = self.create("gemm_select", c.byref(self.target), c.byref(problem), c.byref(call), c.c_int64(1))
        count, strategy, texts = c.c_size_t(), Strategy(), []
        self.call("gemm_entries_count", entries, c.byref(count))
        for index in range(count.value):
            self.call(
                "gemm_entry_strategy", self.create("gemm_entries_get", entries, c.c_size_t(index)), c.byref(strategy)
            )
            texts.append(strategy.text.decode())
        self.destroy("gemm_entries", entries)
        return texts

    def kernel(self, problem: Problem, strategy: str) -> c.c_void_p:
        desc = self.create("gemm_desc_create", c.byref(self.target), c.byref(problem))
        self.call("gemm_desc_set_strategy", desc, strategy.encode())
        self.call("gemm_desc_finalize", desc)
        kernel = self.create("make_kernel", self.device, desc, self.cache)
        self.destroy("gemm_desc", desc)
        return kernel
