"""Splits PTX text into variables, functions and statements."""

import re
from dataclasses import dataclass, field

from .forms import UnknownPtx

NAME = r"[\w$%]+"
_LINKAGE = r"(?:\.(?:visible|extern|weak|common)\s+)*"
_VARIABLE = re.compile(
    rf"{_LINKAGE}\.(?P<space>shared|local|param|global|const)\s+(?:\.align\s+(?P<align>\d+)\s+)?"
    rf"\.(?P<type>[bsuf](?P<bits>\d+))\s+(?:\.ptr\s*(?:\.global\s*)?\.align\s+\d+\s+)?"
    rf"(?P<name>{NAME})\s*(?:\[(?P<count>\d*)\])?\s*(?:=(?P<values>.*))?",
    re.S,
)
_FUNCTION = re.compile(
    rf"{_LINKAGE}\.(?P<kind>entry|func)\s*(?:\((?P<result>[^)]*)\))?\s*(?P<name>{NAME})\s*"
    r"(?:\((?P<parameters>[^)]*)\))?(?P<directives>[^;{]*)(?P<end>[;{])"
)
_HEADER = re.compile(r"\.version [\d.]+\s+\.target sm_(\d+)[af]?\s+\.address_size 64")
_DIRECTIVE = re.compile(r"\s*\.(maxntid|minnctapersm|maxnreg|noreturn)([\d,\s]*)")
# Braces at the start of a statement open and close scopes. Elsewhere they hold a vector.
_STATEMENT = re.compile(rf"\s*([{{}}]|{NAME}\s*:(?!:)|[^;]*;)")
_SPACE = re.compile(r"\s*")

BEGIN_ASM, END_ASM = ".begin_asm", ".end_asm"


@dataclass
class Variable:
    space: str
    name: str
    type: str
    item_bytes: int
    count: int | None  # None for dynamic shared memory
    align: int
    values: list[str]

    @property
    def bytes(self):
        return self.item_bytes * self.count


@dataclass
class Function:
    name: str
    is_entry: bool
    results: list[Variable]
    parameters: list[Variable]
    most_threads: int = 1024
    statements: list[str] = field(default_factory=list)


@dataclass
class Program:
    arch: int
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)


def variable_from(text):
    match = _VARIABLE.fullmatch(text.strip())
    if not match:
        raise UnknownPtx(f"the declaration {text.strip()[:80]}")
    values = re.findall(r"[^{},\s]+", match["values"] or "")
    count = 1 if match["count"] is None else int(match["count"] or len(values)) or None
    size = int(match["bits"]) // 8
    align = int(match["align"] or size)
    return Variable(match["space"], match["name"], match["type"], size, count, align, values)


def split_operands(text):
    return [item.strip() for item in re.findall(r"(?:\{[^}]*\}|\([^)]*\)|[^,])+", text)]


def _function_from(match):
    results, parameters = (
        [variable_from(item) for item in (match[part] or "").split(",") if item.strip()]
        for part in ("result", "parameters")
    )
    function = Function(match["name"], match["kind"] == "entry", results, parameters)
    if unknown := _DIRECTIVE.sub("", match["directives"]).strip():
        raise UnknownPtx(f"the directive {unknown}")
    for name, numbers in _DIRECTIVE.findall(match["directives"]):
        if name == "maxntid":
            x, y, z = [*map(int, numbers.split(",")), 1, 1][:3]
            function.most_threads = x * y * z
    return function


def _read_body(text, position, statements):
    """Gives the position after the closing brace."""
    depth = 1
    while depth:
        match = _STATEMENT.match(text, position)
        if not match:
            raise UnknownPtx("a function that does not end")
        statement, position = " ".join(match[1].rstrip(";").split()), match.end()
        depth += (statement == "{") - (statement == "}")
        if depth and statement:
            statements.append(statement)
    return position


def parse(text):
    text = text.replace("// begin inline asm", f"{BEGIN_ASM};")
    text = text.replace("// end inline asm", f"{END_ASM};")
    text = re.sub(r"//.*|/\*[\s\S]*?\*/|^\s*\.(?:loc|file)\s.*", "", text, flags=re.M).strip()
    header = _HEADER.match(text)
    if not header:
        raise UnknownPtx(f"the header {text[:80]!r}")
    program, position = Program(int(header[1])), header.end()
    while (position := _SPACE.match(text, position).end()) < len(text):
        if match := _FUNCTION.match(text, position):
            function, position = _function_from(match), match.end()
            if match["end"] == "{":
                position = _read_body(text, position, function.statements)
                program.functions[function.name] = function
        else:
            declaration, _, _ = text[position:].partition(";")
            variable = variable_from(declaration)
            program.variables[variable.name] = variable
            position += len(declaration) + 1
    return program
