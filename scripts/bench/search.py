"""How far the selector's first choice is from the best strategy that the timing model can find."""

import re
import statistics
import sys
from collections.abc import Iterator

import measure
from report import Result, brief, header, row

# A step of the walk must gain this much, so that it does not wander among equals.
LEAST_GAIN = 0.01
# The fields that are doubled and halved, and those that are counted up and down.
SCALED = ("tile", "group", "registers", "band", "split")
COUNTED = ("stages", "prefetch")


def neighbours(strategy: str) -> Iterator[str]:
    """The strategies that differ in one number. The command refuses those that are not legal."""
    strategy = re.sub(r"(group=\d+x\d+) ", r"\1x1 ", strategy)
    for field in re.finditer(r"(\w+)=([\dx]+)", strategy):
        for number in re.finditer(r"\d+", field[2]):
            value, start = int(number[0]), field.start(2) + number.start()
            others = [value * 2, value // 2] if field[1] in SCALED else [value + 1, value - 1] * (field[1] in COUNTED)
            for other in others:
                changed = f"{strategy[:start]}{other}{strategy[start + len(number[0]) :]}"
                yield re.sub(r"(group=\d+x\d+)x1 ", r"\1 ", changed)


def search(product: str, problem: str, steps: int) -> Result:
    """Models all of the selector's entries, then walks from the best for up to `steps` changes of one number."""
    [listed], _ = measure.command(["--mode=I", f"--target={product}", "--list-strategies", *problem.split()])
    cycles: dict[str, float] = {}

    def best_with(strategies: Iterator[str]) -> str:
        for strategy in strategies:
            if strategy not in cycles:
                figures = measure.attempt(measure.our_model, product, problem, f"--strategy={strategy}")
                cycles[strategy] = figures.get("cycles", float("inf"))
        return min(cycles, key=lambda strategy: cycles[strategy])

    # The last entry is there only because it always fits.
    entries = listed["strategies"][:-1] or listed["strategies"]
    best = best_entry = best_with(iter([listed["strategy"], *(entry["strategy"] for entry in entries)]))
    for _ in range(steps):
        best, before = best_with(neighbours(best)), best
        if cycles[best] > (1 - LEAST_GAIN) * cycles[before]:
            break
    first = cycles[listed["strategy"]]
    over = {"entries": first / cycles[best_entry] - 1, "walk": first / cycles[best] - 1}
    print(f"{product} {brief(problem)}: +{over['entries']:.0%}, +{over['walk']:.0%}  {best}", file=sys.stderr)
    return {"product": product, "problem": problem, "over": over, "entries": entries, "cycles": cycles}


def table(results: list[Result]) -> None:
    kernels = sum(len(result["cycles"]) for result in results)
    header(f"First choice: {len(results)} problems, {kernels} strategies", "Mean", "Median", "Worst")
    for key, name in {"entries": "Over the best entry", "walk": "Over the end of the walk"}.items():
        values = [result["over"][key] for result in results]
        row(name, *(f"+{pick(values):.1%}" for pick in (statistics.mean, statistics.median, max)))
