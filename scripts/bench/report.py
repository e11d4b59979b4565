"""The benchmark's tables and its chart."""

import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from measure import GENERATIONS, Figures

# `product`, `suite`, `problem`, and the figures of `ours` and `theirs`.
Result = dict[str, Any]

METRICS = {
    "warm_us": "Creation, warm",
    "cold_us": "Creation, first in a process",
    "peak_kib": "Peak memory",
    "code_bytes": "Code size",
    "cycles": "Modelled cycles",
    "instructions": "Executed instructions",
    "l3_bytes": "Modelled bytes from and to L3",
    "memory_bytes": "Modelled bytes from and to memory",
}
CHARTED = ["warm_us", "code_bytes", "cycles", "instructions"]
LOSS = 0.9


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def ratio(result: Result, metric: str) -> float | None:
    """oneDNN's over ours."""
    theirs, ours = (result[side].get(metric) for side in ("theirs", "ours"))
    return float(theirs / ours) if theirs and ours else None


def ratios(results: list[Result], metric: str) -> list[float]:
    return [value for result in results if (value := ratio(result, metric))]


def by(results: list[Result], key: str) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(GENERATIONS[result[key]] if key == "product" else result[key], []).append(result)
    return groups


def summary(values: list[float]) -> str:
    return f"{statistics.geometric_mean(values):.3g} ({min(values):.2f})" if values else ""


def brief(problem: str) -> str:
    words = [word for word in problem.split() if word.startswith(("--dt=", "--stag", "--wtag")) or word[0] != "-"]
    return " ".join(word.split("=")[-1] for word in words)


def progress(result: Result) -> str:
    ours: Figures = result["ours"]
    missing = ours.get("missing") or result["theirs"].get("missing")
    figures = [f"{metric} {value:.2f}" for metric in CHARTED if (value := ratio(result, metric))]
    return (
        f"{result['product']} {brief(result['problem'])}: {missing or ', '.join(figures)}  {ours.get('strategy', '')}"
    )


def tables(results: list[Result]) -> None:
    for key in ("product", "suite"):
        groups = by(results, key) | {"All": results}
        header("oneDNN over ours: geometric mean (lowest)", *groups)
        for metric, name in METRICS.items():
            if ratios(results, metric):
                row(name, *(summary(ratios(group, metric)) for group in groups.values()))
        row("Problems modelled", *(len(ratios(group, "cycles")) for group in groups.values()))

    if timed := [result for result in results if ratio(result, "warm_us")]:
        header(f"Of {len(timed)} kernels", "Ours: median", "99th percentile", "oneDNN: median", "99th percentile")
        units = {"warm_us": "µs", "cold_us": "µs", "peak_kib": "KiB", "code_bytes": "bytes"}
        for metric, unit in units.items():
            columns = (sorted(result[side][metric] for result in timed) for side in ("ours", "theirs"))
            cells = (f"{values[int(part * len(values))]:,.0f}" for values in columns for part in (0.5, 0.99))
            row(f"{METRICS[metric]}, {unit}", *cells)

    if losses := [result for result in results if (ratio(result, "cycles") or 1) < LOSS]:
        header(f"Modelled under {LOSS}", "Generation", "Ratio", "Ours, µs")
        for result in sorted(losses, key=lambda result: ratio(result, "cycles") or 1):
            figures = f"{ratio(result, 'cycles'):.2f}", f"{result['ours']['us']:.1f}"
            row(brief(result["problem"]), GENERATIONS[result["product"]], *figures)

    sides = {"theirs": "oneDNN", "ours": "ngenrs"}
    causes = Counter((sides[side], result[side].get("missing")) for result in results for side in sides)
    header("Left out", "By", "Cause")
    for (side, cause), count in causes.most_common():
        if cause:
            row(count, side, cause.splitlines()[0])


def chart(results: list[Result], path: Path) -> None:
    import matplotlib.pyplot as plt
    from matplotlib import ticker

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    metrics, products = [metric for metric in CHARTED if ratios(results, metric)], by(results, "product")
    figure, panels = plt.subplots(
        len(metrics), figsize=(8, 0.8 + 1.7 * len(metrics)), layout="constrained", squeeze=False
    )
    for metric, [panel] in zip(metrics, panels, strict=True):
        for index, (suite, members) in enumerate(by(results, "suite").items()):
            of = by(members, "product")
            points = [(x, y) for y, name in enumerate(products) for x in ratios(of.get(name, []), metric)]
            lifted = [y + 0.2 * (index - 1) for _, y in points]
            panel.plot([x for x, _ in points], lifted, ".", color=f"C{index}", alpha=0.6, label=suite)
        for y, members in enumerate(products.values()):
            if values := ratios(members, metric):
                panel.vlines(statistics.geometric_mean(values), y - 0.4, y + 0.4, color="black")
        panel.axvline(1, color="grey", linewidth=0.8)
        panel.set(xscale="log", yticks=range(len(products)), yticklabels=products, ylim=(len(products) - 0.5, -0.5))
        panel.set_title(METRICS[metric], loc="left")
        panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter(ticker.FormatStrFormatter("%g"))
        panel.xaxis.set_minor_formatter(ticker.NullFormatter())
    panels[-1][0].set_xlabel("oneDNN over ours: right of 1 is better. A dot is a problem, and a bar the geometric mean")
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
