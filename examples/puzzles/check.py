"""Checks your answers in puzzles.py, and draws the lanes of the first one that is wrong."""

import argparse
import ast
import inspect
import runpy
import sys
import textwrap
import traceback
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from specs import SPECS, Array, Spec

import warptypes as wt

SHOWN_ELEMENTS = 12


class Verdict(NamedTuple):
    word: str
    advice: str = ""
    lanes: wt.Trace | None = None


SOLVED = Verdict("solved")


def syntax_of(kernel: Any) -> list[ast.AST]:
    return list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kernel)))))


def judge(spec: Spec, kernel: Any) -> Verdict:
    if not isinstance(kernel, wt.Kernel):
        return Verdict("missing", f"There is no `{spec.name}` with `@wt.kernel` above it.")
    nodes = syntax_of(kernel)
    if any(isinstance(node, ast.Expr) and ast.unparse(node) == "..." for node in nodes):
        return Verdict("to do", "Put your answer in place of the `...`, and run this again.")
    try:
        for width in (32, 64):
            for x in spec.inputs(width):
                if (verdict := attempt(spec, kernel.using(width=width), width, x)) != SOLVED:
                    return verdict
    except wt.WarpError as error:
        return Verdict("refused", f"With {width} lanes, this is refused before it runs:\n\n{error}")
    called = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if banned := sorted(called.intersection(spec.bans)):
        return Verdict("nearly", f"The numbers are right. Now do it without `{banned[0]}`.")
    if spec.needs and called.isdisjoint(spec.needs):
        return Verdict("nearly", f"The numbers are right. Now do it with `{spec.needs[0]}`.")
    return SOLVED


def attempt(spec: Spec, kernel: wt.Kernel[...], width: int, x: Array) -> Verdict:
    expected = np.asarray(spec.answer(x), np.int32)
    threads = spec.threads or width
    launch, blank = kernel.forall(x.size, threads), np.full_like(expected, spec.start)
    out, at = blank.copy(), "" if width == 32 else "It is right with 32 lanes, but not with 64. "
    lanes = wt.trace(launch, x.copy(), out)
    if lanes.fault:
        return Verdict("faulty", f"{at}The simulator stopped at the fault shown above.", lanes)
    if np.array_equal(out, expected):
        return SOLVED
    first = int(np.argmax(out != expected))
    block, thread = divmod(first, threads)
    if first >= width:
        lanes = wt.trace(launch, x.copy(), blank, block=block, warp=thread // width)
    advice = f"{at}out[{first}] should be {expected[first]}, but "
    advice += f"is still {spec.start}." if out[first] == spec.start else f"is {out[first]}."
    return Verdict("wrong", f"{advice}\n\n{comparison(expected, out, first)}", lanes)


def comparison(expected: Array, out: Array, first: int) -> str:
    shown = range(max(0, first - 2), out.size)[:SHOWN_ELEMENTS]
    rows: dict[str, list[Any]] = {
        "index": list(shown),
        "expected": [expected[i] for i in shown],
        "yours": [out[i] for i in shown],
        "": ["^" * int(out[i] != expected[i]) for i in shown],
    }
    size = 2 + max(len(str(cell)) for row in rows.values() for cell in row)
    return "\n".join(
        (f"{name:>10}" + "".join(str(cell).rjust(size) for cell in row)).rstrip()
        for name, row in rows.items()
    )


def explain(number: int, kernel: Any, verdict: Verdict, page: Path | None) -> None:
    print(f"\nPuzzle {number}: {SPECS[number - 1].name}")
    if isinstance(kernel, wt.Kernel) and kernel.__doc__:
        print(textwrap.indent(inspect.cleandoc(kernel.__doc__), "  "))
    if verdict.lanes:
        print(f"\n{verdict.lanes}")
    print(f"\n{verdict.advice}")
    if verdict.lanes and page:
        page.write_text(verdict.lanes.html(), encoding="utf-8")
        print(f"\nThe picture is in {page.resolve().as_uri()}")
    elif verdict.lanes:
        print("\nTo see the lanes in a browser, add `--html lanes.html`.")


def main(argv: list[str] | None = None) -> int:
    numbers = range(1, len(SPECS) + 1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("number", nargs="?", type=int, choices=numbers, help="one puzzle alone")
    parser.add_argument("--html", type=Path, metavar="FILE", help="save the picture as a page")
    parser.add_argument(
        "--answers",
        type=Path,
        default=Path(__file__).with_name("puzzles.py"),
        metavar="FILE",
        help="check another file than puzzles.py",
    )
    options = parser.parse_args(argv)
    if options.html and not options.html.parent.is_dir():
        parser.error(f"there is no folder {options.html.parent}")
    try:
        answers = runpy.run_path(str(options.answers))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = traceback.format_list([f for f in frames if f.filename == str(options.answers)])
        print(f"Python cannot load {options.answers.name}:\n")
        print(*theirs, *traceback.format_exception_only(error), sep="", end="")
        return 1
    unsolved = []
    for number in [options.number] if options.number else numbers:
        spec = SPECS[number - 1]
        verdict = judge(spec, answers.get(spec.name))
        print(f"{number:>3}  {spec.name:<18} {verdict.word}")
        if verdict != SOLVED:
            unsolved.append((number, answers.get(spec.name), verdict))
    if unsolved:
        explain(*unsolved[0], options.html)
    elif not options.number:
        print("\nAll solved, with 32 lanes and with 64.")
    return 1 if unsolved else 0


if __name__ == "__main__":
    sys.exit(main())
