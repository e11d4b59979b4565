"""Fails unless the C ABI is the one that abi.txt announces, and the libraries export just the header's functions.

Usage: abi.py [--bless] [LIBRARY...]

--bless announces today's ABI. It refuses a change that breaks built programs, unless the version starts a new series
(and so a new soname) and the changelog has that version.
"""

import re
import subprocess
import sys
from pathlib import Path

import header

ROOT = Path(__file__).resolve().parent.parent
ANNOUNCED = ROOT / "c_tests/abi.txt"


def listing(api: header.Header, series: str) -> list[str]:
    """A line for each fact that a built program relies on. Names of parameters are not among them."""
    lines = [f"constant {name} = {value}" for name, value in api.constants.items()]
    lines += [f"type {name} = {base}" for name, base in api.aliases.items()]
    for name, fields in api.structs.items():
        lines += [f"field {name} {index:02} {field.spelled(field.name)}" for index, field in enumerate(fields)]
        # Only a struct that says its size can grow.
        if fields[0].name != "struct_size":
            lines.append(f"field {name} {len(fields):02} (the end)")
    for function in api.functions:
        parameters = ", ".join(parameter.spelled() for parameter in function.parameters)
        lines.append(f"function {function.name}({parameters}) -> {function.result}")
    return [f"soname libngenrs.so.{series}", *sorted(lines)]


def exported(library: str) -> set[str]:
    table = "--dyn-syms" if ".so" in Path(library).name else "--syms"
    rows = subprocess.run(["readelf", "--wide", table, library], check=True, capture_output=True, text=True).stdout
    return set(re.findall(r" (?:GLOBAL|WEAK|UNIQUE) +\w+ +(?!UND)\w+ (\S+)", rows))


def main(arguments: list[str]) -> str | None:
    api = header.read(ROOT / "include/ngenrs/ngenrs.h")
    version, series = re.findall(r'^version = "((0\.\d+|\d+)[^"]*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[
        0
    ]
    current = listing(api, series)
    announced = ANNOUNCED.read_text().splitlines() if ANNOUNCED.exists() else current[:1]
    lost, gained = sorted(set(announced) - set(current)), sorted(set(current) - set(announced))
    changes = "\n".join([*(f"- {line}" for line in lost), *(f"+ {line}" for line in gained)])

    if "--bless" in arguments:
        if lost and announced[0] == current[0]:
            return (
                f"{changes}\nThe lines with '-' break built programs: keep them, or start a new series in Cargo.toml."
            )
        if lost and version not in (ROOT / "CHANGELOG.md").read_text():
            return f"A new soname needs an entry for {version} in CHANGELOG.md, with the steps to upgrade."
        ANNOUNCED.write_text("".join(f"{line}\n" for line in current))
    elif changes:
        return f"{changes}\nThe ABI has changed. If that is meant, announce it: python3 c_tests/abi.py --bless"

    declared = {function.name for function in api.functions}
    for library in (argument for argument in arguments if argument != "--bless"):
        if differing := exported(library) ^ declared:
            return f"{library} and the header differ in: {', '.join(sorted(differing))}"
    print(f"{len(declared)} functions, {len(api.structs)} structs and {len(api.constants)} constants are as announced")
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
