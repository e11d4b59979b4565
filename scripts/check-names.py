#!/usr/bin/env python3
"""Checks that every name which docs/migrating.md gives for ngenrs exists, by compiling a use of it.

Usage: check-names.py [COMPILER]

It reads the columns "In C++" and "In C". A cell that starts with "the same" also stands for its row's first cell.
A name with no scope has that of the name before it in its cell.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAMESPACES = {"compute", "data_type", "gemmstone", "kcatalog", "kernel", "ngen", "status"}
PREAMBLE = """
#include <ngenrs/emulated_generator.hpp>
#include <ngenrs/injectors.hpp>
#include <ngenrs/ngenrs.hpp>
#include <ngenrs/send.hpp>
namespace ngenrs {
constexpr gpu_gen_t hw = gpu_xe2;
using KernelT = ir_kernel_t;
using DescT = gen_desc_t;
}
"""


def names_in(cell: str) -> Iterator[str]:
    scope = ""
    for name in re.findall(r"`([^`]+)`", cell):
        if "::" in name:
            scope = name.rpartition("::")[0] + "::"
        yield name if "::" in name else scope + name


def given_names(page: str) -> Iterator[tuple[int, str]]:
    columns: list[int] = []
    for number, line in enumerate(page.splitlines(), 1):
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not cells or cells[0] == "oneDNN":
            columns = [index for index, cell in enumerate(cells) if cell in ("In C++", "In C")]
            continue
        for cell in (cells[index] for index in columns):
            for source in (cells[0], cell) if cell.startswith("the same") else (cell,):
                yield from ((number, name) for name in names_in(source))


def use_of(name: str, unique: int) -> str:
    scope, _, member = name.rpartition("::")
    if member.isupper() and not scope:
        return f"#ifndef {name}\n#error {name} is not a macro\n#endif"
    if scope and scope.rpartition("::")[2] not in NAMESPACES:
        return f"namespace ngenrs {{ struct use{unique} : {scope} {{ using {name}; }}; }}"
    outer = "" if name.startswith("ngenrs_") else "ngenrs"
    return f"namespace use{unique} {{ using {outer}::{name}; }}"


def main() -> int:
    page = ROOT / "docs/migrating.md"
    names = list(given_names(page.read_text()))
    uses = (f'#line {line} "{page.name}"\n{use_of(name, unique)}\n' for unique, (line, name) in enumerate(names))
    compiler = sys.argv[1] if len(sys.argv) > 1 else "c++"
    command = [compiler, "-std=c++17", "-fsyntax-only", f"-I{ROOT / 'include'}", "-x", "c++", "-"]
    status = subprocess.run(command, input=PREAMBLE + "".join(uses), text=True, check=False).returncode
    print(f"{len(names)} names checked")
    return status if names else 1


if __name__ == "__main__":
    sys.exit(main())
