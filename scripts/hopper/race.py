"""Checks and times one case's contenders, in turns, on the GPU's own clock."""

import ctypes
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import torch

import peers
from binding import Call, Library, SideArgument, call_of
from cases import KINDS, Case
from opencl import Queue

# Launches go round copies of all tensors, which together are over twice the L2 cache.
ROTATED_BYTES, MOST_COPIES = 128 << 20, 1024
TURN_SECONDS, MOST_LAUNCHES = 4e-3, 24


@dataclass
class Contender:
    name: str
    clock: Queue | peers.Stream
    # On the copy with this number.
    launch: Callable[[int], object]
    # Launches on the first copy, and gives C.
    output: Callable[[], torch.Tensor]
    host_seconds: float = 15e-6
    times: list[float] = field(default_factory=list)


class Race:
    def __init__(self, library: Library, queue: Queue, clblast: str) -> None:
        self.library, self.queue, self.clblast, self.stream = library, queue, clblast, peers.Stream()
        self.copy, self.copies = 0, 1
        # What each clock reads with nothing to time.
        clocks: list[Queue | peers.Stream] = [queue, self.stream]
        self.idle = {
            clock: statistics.median(self.interval(clock, 2e-4, lambda: None)[0] for _ in range(9)) for clock in clocks
        }

    @staticmethod
    def interval(clock: Queue | peers.Stream, hold: float, enqueue: Callable[[], None]) -> tuple[float, float]:
        """The GPU's time and the host's. The GPU is first held, so that it never waits for the host."""
        began = time.perf_counter()
        clock.start(hold)
        enqueue()
        clock.stop()
        host = time.perf_counter() - began
        return clock.elapsed(), host

    def turn(self, contender: Contender, launches: int) -> float:
        def enqueue() -> None:
            for _ in range(launches):
                self.copy = (self.copy + 1) % self.copies
                contender.launch(self.copy)

        for _ in range(3):
            hold = 1e-4 + 1.5 * launches * contender.host_seconds
            seconds, host = self.interval(contender.clock, hold, enqueue)
            contender.host_seconds = min(host / launches, 1e-3)
            if host < hold:
                break
        return (seconds - self.idle[contender.clock]) / launches

    def copy_bandwidth(self) -> float:
        """Bytes read and written in a second."""
        source, target = (torch.ones(1 << 30, dtype=torch.uint8, device="cuda") for _ in range(2))
        copier = Contender("copy", self.stream, lambda _: target.copy_(source), lambda: target)
        return 2 * len(source) / statistics.median(self.turn(copier, 4) for _ in range(5))

    def run(self, case: Case, strategies: list[str], rounds: int) -> tuple[dict[str, float], int]:
        """Each contender's median seconds, and the bytes of all tensors. A wrong result raises an error."""
        library, queue, work = self.library, self.queue, peers.work_of(case)
        out = torch.zeros(work.result.shape, dtype=peers.DTYPES[KINDS[case.kind][2]], device="cuda")
        tensors = [work.a, work.b, out, *work.sides.values()]
        size, pitches = sum(tensor.nbytes for tensor in tensors), [peers.padded_bytes(tensor) for tensor in tensors]
        self.copies = min(MOST_COPIES, 1 + ROTATED_BYTES // size)
        memories = [queue.buffer(pitch * self.copies) for pitch in pitches]
        for tensor, memory, pitch in zip(tensors, memories, pitches, strict=True):
            host = tensor.cpu()
            queue.transfer("Write", memory, host.data_ptr(), host.nbytes)
            queue.repeat(memory, pitch, self.copies)
        buffers = [library.create("buffer_from_cl_mem", library.device, memory) for memory in memories]
        steps = [pitch // tensor.element_size() for pitch, tensor in zip(pitches, tensors, strict=True)]
        steps[1] *= 2 if KINDS[case.kind][1] == "u4" else 1
        found = torch.empty_like(out, device="cpu")

        @cache
        def call(copy: int) -> Call:
            places = zip(work.sides, buffers[3:], steps[3:], strict=True)
            sides = tuple(SideArgument(side=side, buffer=buffer, offset=copy * step) for side, buffer, step in places)
            return call_of(case, tuple(copy * step for step in steps[:3]), sides)

        def ours(kernel: ctypes.c_void_p, copy: int) -> None:
            library.call("kernel_launch", kernel, ctypes.byref(call(copy)), *buffers[:3])

        def on_queue(name: str, launch: Callable[[int], None]) -> Contender:
            def output() -> torch.Tensor:
                queue.spoil(memories[2], pitches[2])
                launch(0)
                queue.transfer("Read", memories[2], found.data_ptr(), found.nbytes)
                return found

            return Contender(name, queue, launch, output)

        sets = list(zip(*(peers.copies_of(tensor, self.copies) for tensor in [*work.peer_inputs, out]), strict=True))
        contenders = [Contender("torch", self.stream, lambda copy: work.peer(*sets[copy]), lambda: work.peer(*sets[0]))]
        if case.kind == "f32" and case.batch == 1:
            sgemm = queue.clblast(self.clblast, case, memories)
            contenders.append(on_queue("CLBlast", lambda copy: sgemm([copy * step for step in steps])))
        kernels = [library.kernel(case, strategy) for strategy in strategies]
        contenders += [on_queue(name, partial(ours, kernel)) for name, kernel in zip(strategies, kernels, strict=True)]

        try:
            for contender in contenders:
                error = peers.error_of(contender.output(), work.result)
                if not error <= peers.TOLERANCES.get(case.kind, peers.BF16_TOLERANCE):
                    raise ArithmeticError(f"{case}: '{contender.name}' has a relative error of {error}")
            launches = max(1, min(MOST_LAUNCHES, int(TURN_SECONDS / self.turn(contenders[0], 2))))
            # The order changes from round to round, because the GPU slows as it warms.
            for index in range(rounds):
                for contender in contenders[:: -1 if index % 2 else 1]:
                    contender.times.append(self.turn(contender, launches))
        finally:
            library.destroy("kernel", *kernels)
            library.destroy("buffer", *buffers)
            for memory in memories:
                queue.call("ReleaseMemObject", memory)
        return {contender.name: statistics.median(contender.times) for contender in contenders}, size
