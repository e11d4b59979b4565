"""Writes a trial for each function of ngenrs.h, which every_function.c includes and runs.

Usage: every_function.py HEADER OUTPUT

A trial gives each parameter a valid value, from the function valid_TYPE_NAME or valid_TYPE in valid_arguments.h, and
lists each parameter and each field of a struct as a place that the runner may spoil.
"""

import re
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import header
from header import Declaration, Function, Header

# Room for the arrays that a function may read or write.
ELEMENTS = 16
# Functions whose comments mention null take it for these; all take it for a launch's options and a file's name.
# An instruction ignores its default type if its operands have their own.
NULLABLE = {"cache", "desc", "original", "memory", "data", "message", "queue", "buffers", "barrier", "context"}
# Types whose values are sets of bits or packed fields, of which any may be valid.
NOT_ENUMERATIONS = {"ngenrs_modifier", "ngenrs_barrier_steps"}


class Writer:
    def __init__(self, api: Header, known: set[str]) -> None:
        self.api, self.known = api, known

    def valid(self, function: Function, parameter: Declaration) -> str | None:
        base, name = parameter.base.removeprefix("ngenrs_").strip("_"), function.name.removeprefix("ngenrs_")
        names = [f"valid_{parameter.name}_of_{name}", f"valid_{base}_{parameter.name}", f"valid_{base}"]
        return next((f"{name}()" for name in names if name in self.known), None)

    def places(self, path: str, item: Declaration, is_refused: bool) -> Iterator[str]:
        """Of an array, the first and the last element."""
        for indices in product(*(["0", f"{extent} - 1"] for extent in item.extents)):
            at = path + "".join(f"[{index}]" for index in indices)
            if item.pointers or "(*)" in self.api.aliases.get(item.base, ""):
                kind = "TEXT" if (item.base, item.pointers) == ("char", 1) else "POINTER"
            elif item.base in self.api.structs:
                for field in self.api.structs[item.base]:
                    yield from self.places(f"{at}.{field.name}", field, False)
                continue
            elif item.name == "struct_size":
                kind, is_refused = "STRUCT_SIZE", True
            elif item.base in self.api.aliases and item.base not in NOT_ENUMERATIONS:
                kind = "ENUMERATION"
            else:
                kind = {"size_t": "SIZE", "float": "REAL", "double": "REAL"}.get(item.base, "INTEGER")
            yield f"PLACE({at}, {kind}, {int(is_refused)});"

    def parameter(self, function: Function, parameter: Declaration) -> tuple[list[str], list[str], list[str]]:
        """Its declarations, its places, and what follows the call."""
        name, base = f"p_{parameter.name}", parameter.base
        value, fields = self.valid(function, parameter), self.api.structs.get(base)
        is_optional = "null" in function.comment and parameter.name in NULLABLE
        is_optional |= base in ("ngenrs_launch_options", "ngenrs_tuning_result")
        is_optional |= parameter.name in ("file", "default_type")
        places = list(self.places(name, Declaration(name, base, False, parameter.pointers, ()), not is_optional))
        blank = "{0}" if not fields or fields[0].name != "struct_size" else f"{{.struct_size = sizeof({base})}}"

        if parameter.pointers == 2:
            release = {"_cl_kernel": "clReleaseKernel"}.get(base, f"{base}_destroy")
            after = f"if (HAS_OUTPUT({name}_value)) " + ("{}" if parameter.is_const else f"{release}({name}_value);")
            const = "const " * parameter.is_const
            return [f"{const}{base} *{name}_value = UNTOUCHED, **{name} = &{name}_value;"], places, [after]
        if base == "void":
            return [f"void *{name} = {value or 'scratch'};"], places, []
        if parameter.pointers and (base in self.api.handles or base == "char"):
            if function.name == f"{base}_destroy":
                value = "NULL"
            if not value:
                raise ValueError(f"valid_arguments.h has no value for '{parameter.spelled(name)}' of {function.name}")
            return [f"{parameter.spelled(name)} = {value};"], places, []
        if not parameter.pointers:
            return [f"{base} {name} = {value or (blank if fields else '0')};"], places, []

        first = value if value and parameter.is_const else f"({base}) {blank}"
        lines = [f"{base} {name}_first = {first}, {name}_values[{ELEMENTS}];", f"void *{name} = {name}_values;"]
        lines.append(f"for (int i = 0; i < {ELEMENTS}; i++) {name}_values[i] = {name}_first;")
        inner = list(self.places(f"{name}_values[0]", Declaration("", base, False, 0, ()), False))
        return lines, places + [it for it in inner if parameter.is_const or "STRUCT_SIZE" in it], []

    def trial(self, function: Function) -> str:
        parts = [self.parameter(function, parameter) for parameter in function.parameters]
        declarations, places, after = ([line for part in parts for line in part[index]] for index in range(3))
        call = f"{function.name}({', '.join(f'p_{parameter.name}' for parameter in function.parameters)})"
        judged = f"judge({call});" if function.result == "ngenrs_status" else f"{call}, judge_builders();"
        body = "".join(f"    {line}\n" for line in [*declarations, *places, "announce();", judged, *after])
        return f"static void try_{function.name}(void) {{\n{body}}}\n\n"


def main(source: Path, output: Path) -> None:
    api = header.read(source)
    known = set(re.findall(r"\bvalid_\w+", Path(__file__).with_name("valid_arguments.h").read_text()))
    trials = "".join(map(Writer(api, known).trial, api.functions))
    rows = "".join(f'    {{"{function.name}", try_{function.name}}},\n' for function in api.functions)
    output.write_text(f"{trials}static const trial TRIALS[] = {{\n{rows}}};\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
