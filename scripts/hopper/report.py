"""The benchmark's figures as a Markdown table and as a chart."""

import statistics
from pathlib import Path
from typing import Any

from cases import Case


def ratios(results: dict[str, Any]) -> dict[str, list[tuple[float, str]]]:
    """For each row and peer, each case's ratio of the peer's time to ours, from the least."""
    rows: dict[str, list[tuple[float, str]]] = {}
    for case in results["cases"]:
        for peer, suffix in (("torch", ""), ("CLBlast", ", against CLBlast")):
            if peer in case["seconds"]:
                ratio = case["seconds"][peer] / case["seconds"][case["strategy"]]
                rows.setdefault(case["row"] + suffix, []).append((ratio, case["case"]))
    return {name: sorted(row) for name, row in rows.items()}


def table(results: dict[str, Any]) -> str:
    lines = [
        f"\n{results['machine']}, seed {results['seed']}\n",
        "| Work | Cases | Geometric mean | Under 0.8 | Least | Greatest | The least is |",
        "|---|--:|--:|--:|--:|--:|---|",
    ]
    for name, row in ratios(results).items():
        mean, losses = statistics.geometric_mean(ratio for ratio, _ in row), sum(ratio < 0.8 for ratio, _ in row)
        lines.append(
            f"| {name} | {len(row)} | {mean:.2f} | {losses} | {row[0][0]:.2f} | {row[-1][0]:.2f} | `{row[0][1]}` |"
        )
    lines.append(f"\nA copy moves {results['copy_bandwidth'] / 1e12:.2f} TB/s, counting reads and writes.")
    for case in results["cases"]:
        if case["row"] == "int4, large layers" and Case.parse(case["case"]).m == 1:
            share = case["bytes"] / case["seconds"][case["strategy"]] / results["copy_bandwidth"]
            lines.append(f"`{case['case']}` reaches {share:.0%} of that.")
    generation = [case["ptx_seconds"] for case in results["cases"]]
    for name, times in (("From problem to PTX", generation), ("The driver's compile", results["compile_seconds"])):
        spread = f"median {statistics.median(times) * 1e3:.2f} ms, most {max(times) * 1e3:.2f} ms"
        lines.append(f"{name}: {spread}; {sum(each < 1e-3 for each in times)} of {len(times)} under 1 ms.")
    return "\n".join(lines)


def chart(results: dict[str, Any], path: Path) -> None:
    """A dot for each case, and a bar at its row's geometric mean."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ngenrs", "font.size": 9})
    rows = {name: [ratio for ratio, _ in row] for name, row in ratios(results).items()}
    figure = Figure(figsize=(8, 0.9 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.4", linewidth=0.8)
    for place, row in enumerate(rows.values()):
        axes.plot(row, [place] * len(row), "o", color="#2a6fb0", alpha=0.45, markersize=4, markeredgewidth=0)
        axes.plot(statistics.geometric_mean(row), place, "|", color="black", markersize=14, markeredgewidth=2)
    axes.set_xscale("log")
    least, most = min(map(min, rows.values())), max(map(max, rows.values()))
    ticks = [tick for tick in (0.25, 0.5, 0.8, 1, 1.5, 2, 3, 5, 10) if 0.8 * least < tick < 1.25 * most]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(color="0.92")
    axes.set_xlabel("The peer's time over ours. A dot is a case, and a bar its row's geometric mean.")
    axes.set_title(results["machine"], fontsize=9)
    figure.savefig(path, metadata={"Date": None})
