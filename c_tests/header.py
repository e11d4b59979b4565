"""Reads ngenrs.h, which cbindgen lays out so regularly that a few patterns do."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Declaration:
    """A parameter or a field, such as `const T *name` or `T name[3][4]`."""

    name: str
    base: str
    is_const: bool
    pointers: int
    extents: tuple[str, ...]

    def spelled(self, name: str = "") -> str:
        extents = "".join(f"[{extent}]" for extent in self.extents)
        return f"{'const ' * self.is_const}{self.base} {'*' * self.pointers}{name}{extents}".strip()


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: list[Declaration]
    comment: str


@dataclass(frozen=True)
class Header:
    constants: dict[str, str]
    aliases: dict[str, str]
    handles: set[str]
    structs: dict[str, list[Declaration]]
    functions: list[Function]


def declaration(text: str) -> Declaration:
    # A pointer to an array is passed just as a pointer to its first element is.
    text = re.sub(r"\(\*(\w+)\)", r"*\1", text.replace("struct ", "").replace("*const ", "*").strip())
    match = re.fullmatch(r"(const )?(\w+) (\**)(\w+)((?:\[\w+\])*)", text)
    if not match:
        raise ValueError(f"cannot read the declaration '{text}'")
    const, base, stars, name, extents = match.groups()
    return Declaration(name, base, bool(const), len(stars), tuple(re.findall(r"\w+", extents)))


def read(path: Path) -> Header:
    text = path.read_text()
    code = re.sub(r"//.*", "", text)
    functions = [
        Function(
            name,
            result.replace("struct ", "").strip(),
            [declaration(parameter) for parameter in parameters.split(",") if parameter != "void"],
            comment,
        )
        for comment, result, name, parameters in re.findall(
            r"^((?://.*\n)*)(?!typedef)([a-z][\w ]*[\s*])(ngenrs_\w+)\(([^;]*)\);", text, re.MULTILINE
        )
    ]
    aliases = {name: base for base, name in re.findall(r"^typedef (\w+) (\w+);", code, re.MULTILINE)}
    for result, name, parameters in re.findall(r"^typedef (\w+) \(\*(\w+)\)\((.*)\);", code, re.MULTILINE):
        aliases[name] = f"{result} (*)({', '.join(declaration(it).spelled() for it in parameters.split(','))})"
    return Header(
        constants=dict(re.findall(r"^#define (\w+) (.+)", code, re.MULTILINE)),
        aliases=aliases,
        handles=set(re.findall(r"^typedef struct (\w+) \1;", code, re.MULTILINE)),
        structs={
            name: [declaration(field) for field in body.split(";")[:-1]]
            for name, body in re.findall(r"^typedef struct (\w+) \{([^}]*)\}", code, re.MULTILINE)
        },
        functions=functions,
    )
