"""`warptypes grade`: judges the exercises in students' copies of the course."""

from __future__ import annotations

import argparse
import csv
import sys
from pathlib import Path

HELP = "run students' copies of the course, and judge their exercises"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="one for each student")
    parser.add_argument(
        "--only",
        action="append",
        metavar="NOTEBOOK",
        help="the start of a notebook's name, such as 03 or puzzles; it can be repeated",
    )
    parser.add_argument("--csv", action="store_true", help="print a row of CSV for each exercise")
    parser.add_argument(
        "--timeout", type=_seconds, default=120, metavar="SECONDS", help="for a notebook (120)"
    )
    parser.epilog = "It runs the code in the notebooks with your rights, and is no sandbox."


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) <= 86_400:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0 and up to 86400")
    return float(text)


def run(options: argparse.Namespace) -> int:
    from ..._prove.solver import find_z3
    from ...course._exercises import exercise_named
    from ..course_files import lessons
    from ..grading import grade

    starts = tuple(options.only or [""])
    chosen = [lesson for lesson in lessons() if lesson.name.startswith(starts)]
    problems = [f"{folder} is not a folder" for folder in options.folders if not folder.is_dir()]
    for start in starts:
        if not any(lesson.name.startswith(start) for lesson in chosen):
            names = ", ".join(lesson.name for lesson in lessons())
            problems.append(f"no notebook's name starts with {start!r}; they are {names}")
    if problems:
        print(*problems, sep="\n", file=sys.stderr)
        return 2
    if any(exercise_named(name).proved for lesson in chosen for name in lesson.exercises):
        find_z3()  # without it, right answers would be marked as errors

    table = csv.writer(sys.stdout, lineterminator="\n")
    if options.csv:
        table.writerow(("folder", "notebook", "exercise", "status"))
    for folder in options.folders:
        passed = []
        for lesson in chosen:
            for exercise, status in grade(folder, lesson, options.timeout).items():
                passed.append(status == "passed")
                if options.csv:
                    table.writerow((folder, lesson.name, exercise, status))
                else:
                    print(f"{lesson.name:<27}{exercise:<20}{status}", flush=True)
        if not options.csv:
            print(f"{folder}: {sum(passed)} of {len(passed)} passed\n")
    return 0
