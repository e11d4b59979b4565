"""Our GEMM beside oneDNN 3.12.2's, on a seeded sample of its suites. Start it with scripts/bench-gemm.

For each problem and product the two take turns, each in a process of its own. Creation is timed from problem to binary
with every cache empty, and both kernels are then given to the timing model. Tables go to standard output.
"""

import argparse
import json
import random
import re
import sys
from pathlib import Path

import measure
import report
import search

SUITES = ["option_set_fwks_llm_gpu", "option_set_fwks_key_gpu", "harness_matmul_generated_ci"]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench-gemm", None, __doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("inputs", type=Path, help="oneDNN's folder tests/benchdnn/inputs/matmul, or one batch file to sample")
    add("--seed", type=int, default=random.randrange(1 << 20), help="of the sample; by default a new one")
    add("--count", type=int, default=12, help="problems from each suite for each product (default: 12)")
    add("--match", default="", metavar="REGEX", help="sample only the problems that it is found in")
    add("--products", nargs="+", choices=measure.PRODUCTS, default=list(measure.PRODUCTS))
    add("--only", choices=["creation", "model"], help="take only the wall-clock figures, or only the modelled ones")
    add("--search", type=int, metavar="STEPS", help="instead, judge the selector: by its entries, then by a walk")
    add("--keep", type=Path, default=measure.ROOT / "target/bench/onednn", help="for oneDNN's modelled figures")
    add("--json", type=Path, metavar="FILE", help="also write every figure, a problem to a line")
    add("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios")
    given = parser.parse_args()
    given.suites = [given.inputs / name for name in SUITES] if given.inputs.is_dir() else [given.inputs]
    for suite in given.suites:
        if not suite.is_file():
            parser.error(f"there is no file {suite}")
    return given


def sample(given: argparse.Namespace) -> list[report.Result]:
    """Each product has its own problems. A larger count only adds to them."""
    drawn = []
    for suite in given.suites:
        problems = [problem for problem in measure.problems_of(suite) if re.search(given.match, problem)]
        for product in given.products:
            order = random.Random(f"{given.seed} {product}").sample(problems, len(problems))
            drawn += [{"product": product, "suite": suite.name, "problem": line} for line in order[: given.count]]
    return sorted(drawn, key=lambda result: given.products.index(result["product"]))


def compare(given: argparse.Namespace, product: str, problem: str) -> report.Result:
    theirs = measure.kept_model(given.keep, product, problem)
    ours: measure.Figures = {}
    if given.only != "model" and theirs.get("implementation") == measure.WHOLLY_GENERATED:
        theirs |= measure.attempt(measure.their_creation, product, problem)
        ours |= measure.attempt(measure.our_creation, product, problem)
    if given.only != "creation" and "missing" not in theirs:
        ours |= measure.attempt(measure.our_model, product, problem)
    return {"theirs": theirs, "ours": ours}


def main() -> None:
    given, results = options(), []
    for result in sample(given):
        product, problem = result["product"], result["problem"]
        if given.search is None:
            results.append(result | compare(given, product, problem))
            print(report.progress(results[-1]), file=sys.stderr)
            continue
        try:
            results.append(search.search(product, problem, given.search))
        except RuntimeError as error:
            print(f"{product} {report.brief(problem)}: {error}", file=sys.stderr)
    if not results:
        raise SystemExit("the sample has no problem")
    if given.json:
        given.json.write_text("".join(json.dumps(result) + "\n" for result in results))
    print(f"Seed {given.seed}, {given.count} problems from each suite for each product")
    if given.search is not None:
        return search.table(results)
    report.tables(results)
    if given.chart:
        report.chart(results, given.chart)


main()
