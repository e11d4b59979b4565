"""A queue on NVIDIA's OpenCL driver: its buffers, the GPU's own clock, and CLBlast."""

import ctypes as c
from collections.abc import Callable
from typing import Any

from binding import call_of
from cases import Case

DEVICE_TYPE_GPU, DEVICE_VENDOR_ID, NVIDIA, MEM_READ_WRITE = 4, 0x1001, 0x10DE, 1
# It keeps the GPU busy for a time, and then notes the GPU's clock.
STAMP = rb"""
kernel void stamp(global ulong *times, int index, ulong nanoseconds) {
    ulong start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
    times[index] = now;
}
"""
NO_EVENTS = (0, None, None)


class Queue:
    def __init__(self) -> None:
        self.driver = c.CDLL("libOpenCL.so.1")
        self.device = self.find_gpu()
        self.context = self.create("CreateContext", None, 1, c.byref(self.device), None, None)
        self.queue = self.create("CreateCommandQueue", self.context, self.device, c.c_uint64(0))
        program = self.create("CreateProgramWithSource", self.context, 1, c.byref(c.c_char_p(STAMP)), None)
        self.call("BuildProgram", program, 1, c.byref(self.device), b"", None, None)
        self.stamper, self.times = self.create("CreateKernel", program, b"stamp"), self.buffer(16)

    def find_gpu(self) -> c.c_void_p:
        platforms, count, device, vendor = (c.c_void_p * 16)(), c.c_uint(), c.c_void_p(), c.c_uint()
        self.call("GetPlatformIDs", len(platforms), platforms, c.byref(count))
        for platform in map(c.c_void_p, platforms[: count.value]):
            if self.driver.clGetDeviceIDs(platform, c.c_uint64(DEVICE_TYPE_GPU), 1, c.byref(device), None) == 0:
                self.call("GetDeviceInfo", device, DEVICE_VENDOR_ID, c.c_size_t(4), c.byref(vendor), None)
                if vendor.value == NVIDIA:
                    return device
        raise SystemExit("there is no NVIDIA GPU among the OpenCL devices")

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.driver, f"cl{name}")(*arguments):
            raise RuntimeError(f"cl{name} gave {status}")

    def create(self, name: str, *arguments: Any) -> c.c_void_p:
        function, status = getattr(self.driver, f"cl{name}"), c.c_int()
        function.restype = c.c_void_p
        handle = function(*arguments, c.byref(status))
        if status.value:
            raise RuntimeError(f"cl{name} gave {status.value}")
        return c.c_void_p(handle)

    def buffer(self, size: int) -> c.c_void_p:
        return self.create("CreateBuffer", self.context, c.c_uint64(MEM_READ_WRITE), c.c_size_t(size), None)

    def transfer(self, direction: str, buffer: c.c_void_p, address: int, size: int) -> None:
        span = map(c.c_size_t, (0, size, address))
        self.call(f"Enqueue{direction}Buffer", self.queue, buffer, 1, *span, *NO_EVENTS)

    def repeat(self, buffer: c.c_void_p, size: int, copies: int) -> None:
        """Copies its first `size` bytes until there are `copies` of them."""
        for done in (1 << power for power in range((copies - 1).bit_length())):
            span = map(c.c_size_t, (0, done * size, min(done, copies - done) * size))
            self.call("EnqueueCopyBuffer", self.queue, buffer, buffer, *span, *NO_EVENTS)

    def spoil(self, buffer: c.c_void_p, size: int) -> None:
        span = map(c.c_size_t, (4, 0, size))
        self.call("EnqueueFillBuffer", self.queue, buffer, c.byref(c.c_int(-1)), *span, *NO_EVENTS)

    def stamp(self, index: int, seconds: float) -> None:
        for place, value in enumerate((self.times, c.c_int(index), c.c_uint64(int(seconds * 1e9)))):
            self.call("SetKernelArg", self.stamper, place, c.c_size_t(c.sizeof(value)), c.byref(value))
        one = c.byref(c.c_size_t(1))
        self.call("EnqueueNDRangeKernel", self.queue, self.stamper, 1, None, one, one, *NO_EVENTS)
        self.call("Flush", self.queue)

    def start(self, hold: float) -> None:
        self.stamp(0, hold)

    def stop(self) -> None:
        self.stamp(1, 0)

    def elapsed(self) -> float:
        times = (c.c_uint64 * 2)()
        self.transfer("Read", self.times, c.addressof(times), 16)
        return float(times[1] - times[0]) * 1e-9

    def clblast(self, library: str, case: Case, buffers: list[c.c_void_p]) -> Callable[[list[int]], None]:
        """Its SGEMM, given the offsets of A, B and C."""
        sgemm, lds = c.CDLL(library).CLBlastSgemm, call_of(case).sizes[3:]
        head = (101, *(111 + (order == "c") for order in case.orders), *map(c.c_size_t, (case.m, case.n, case.k)))

        def launch(offsets: list[int]) -> None:
            a, b, out = ((buffers[i], c.c_size_t(offsets[i]), c.c_size_t(lds[i])) for i in range(3))
            if status := sgemm(*head, c.c_float(1), *a, *b, c.c_float(0), *out, c.byref(self.queue), None):
                raise RuntimeError(f"CLBlastSgemm gave {status}")

        return launch
