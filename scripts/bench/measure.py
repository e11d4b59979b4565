"""One problem's figures, from our command and from oneDNN. A problem is a line of benchdnn's."""

import hashlib
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# Each generation's product, and its slices, Xe-cores in a slice and EUs in an Xe-core.
PRODUCTS = {"tgllp": "1x6x16", "dg2": "8x4x16", "pvc": "8x8x8", "bmg": "5x4x8", "ptl": "2x6x8"}
GENERATIONS = {"tgllp": "XeLP", "dg2": "XeHPG", "pvc": "XeHPC", "bmg": "Xe2", "ptl": "Xe3"}
# oneDNN's implementation that is nothing but a generated kernel. The others also compile OpenCL C.
WHOLLY_GENERATED = "jit:gemm:any"
# Creations in a process, after the first.
WARM_ROUNDS = 3
TIME_LIMIT_S = 300

# If there are none, `missing` says why.
Figures = dict[str, Any]


def run(command: list[Any], **variables: Any) -> tuple[str, int]:
    """Returns the output, and the peak of resident memory in KiB."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    # A child of this process would inherit its peak.
    words = ["time", "--quiet", "--format=%M", "timeout", str(TIME_LIMIT_S), *map(str, command)]
    done = subprocess.run(words, env=environment, text=True, capture_output=True, check=False)
    *messages, peak = done.stderr.splitlines()
    if not done.stdout:
        raise RuntimeError("\n".join(messages) or f"exit status {done.returncode}")
    return done.stdout, int(peak)


def matmul(words: list[str], launcher: list[Any], **variables: Any) -> tuple[list[list[str]], int]:
    libraries = Path(os.environ["NGENRS_ONEDNN"]) / "onednn/src"
    output, peak = run([*launcher, os.environ["NGENRS_MATMUL"], *words], LD_LIBRARY_PATH=libraries, **variables)
    return [line.split("\t") for line in output.splitlines()], peak


def problems_of(suite: Path) -> list[str]:
    return [row[0] for row in matmul(["list", f"--batch={suite}"], [])[0]]


def reported(
    words: list[str], launcher: list[Any], **variables: Any
) -> tuple[list[list[str]], list[list[Figures]], int]:
    """Runs oneDNN. Returns its rows, what a layer reported for each, and the peak memory."""
    with tempfile.NamedTemporaryFile("r") as file:
        rows, peak = matmul([*words, "--skip-impl=ref"], launcher, NGENRS_LAYER_REPORT=file.name, **variables)
        reports: list[list[Figures]] = [[]]
        for line in map(json.loads, file):
            if "problem" in line:
                reports.append([])
            else:
                reports[-1].append(line)
    # oneDNN also prints its errors there.
    return [row for row in rows if len(row) == 5], reports[1:], peak


def creation(times: list[float], code_bytes: int, peak: int) -> Figures:
    return {"cold_us": times[0], "warm_us": statistics.median(times[1:]), "peak_kib": peak, "code_bytes": code_bytes}


def model(launches: list[Figures]) -> Figures:
    return {
        "cycles": sum(launch["modelled_cycles"] for launch in launches),
        "us": sum(launch["modelled_us"] for launch in launches),
        "instructions": sum(launch["executed_instructions"] for launch in launches),
        "l3_bytes": sum(launch["bytes"]["l3"] for launch in launches),
        "memory_bytes": sum(launch["bytes"]["memory"] for launch in launches),
        "launches": launches,
    }


def their_creation(product: str, problem: str) -> Figures:
    driver = [Path(os.environ["NGENRS_TOOLS"]) / "bin/with-intel-driver", product, PRODUCTS[product]]
    words = ["create", "--cold", *problem.split() * (1 + WARM_ROUNDS)]
    rows, reports, peak = reported(words, driver, OPENCL_LAYERS=os.environ["NGENRS_CLOCK"])
    times = [float(row[2]) - sum(call["driver_us"] for call in calls) for row, calls in zip(rows, reports, strict=True)]
    # The first creation in a process also makes some kernels that probe the device.
    return creation(times, sum(call["code_bytes"] for call in reports[-1]), peak)


def their_model(product: str, problem: str) -> Figures:
    """Sums over its launches, of which those that pack the operands or apply post-ops are a part."""
    simulated = [ROOT / "scripts/simulate", product]
    [(status, implementation, *_, cause)], [launches], _ = reported(
        ["run", *problem.split()], simulated, NGENRS_LAYER_TIME="modelled-only"
    )
    if status != "ran":
        return {"missing": cause}
    return model(launches) | {"implementation": implementation}


def command(words: list[str]) -> tuple[list[Figures], int]:
    output, peak = run([os.environ["NGENRS"], "matmul", "--json", *words])
    rows = [json.loads(line) for line in output.splitlines()]
    if rows[0]["status"] != "created":
        raise RuntimeError(rows[0]["message"])
    return rows, peak


def our_creation(product: str, problem: str) -> Figures:
    rows, peak = command(["--mode=I", f"--target={product}", *problem.split() * (1 + WARM_ROUNDS)])
    return creation([row["generate_us"] for row in rows], rows[0]["code_bytes"], peak)


def our_model(product: str, problem: str, *options: str) -> Figures:
    [row], _ = command(["--mode=M", f"--device=sim:{product}", *options, *problem.split()])
    return model([row]) | {"strategy": row["strategy"]}


def attempt(measure: Callable[..., Figures], *arguments: str) -> Figures:
    try:
        return measure(*arguments)
    except RuntimeError as error:
        return {"missing": str(error)}


def kept_model(folder: Path, product: str, problem: str) -> Figures:
    """oneDNN's modelled figures, which change only with the timing model."""
    key = hashlib.sha256(f"{product} {problem}".encode())
    for source in sorted((ROOT / "src/sim/timing").glob("*.rs")):
        key.update(source.read_bytes())
    path = folder / f"{key.hexdigest()[:20]}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        figures = attempt(their_model, product, problem)
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
            json.dump(figures, file)
        Path(file.name).replace(path)
    return dict(json.loads(path.read_text()))
