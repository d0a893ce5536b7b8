"""Answers to the course's exercises, made by editing the text of their solutions."""

import itertools
import linecache
from dataclasses import replace

from warptypes import course
from warptypes._tools.course_files import lessons
from warptypes.course._checker import solution_text
from warptypes.course._exercises import exercise_named

_HEADER = """\
import numpy as np
import warptypes as wt
from warptypes import Buffer, PerLane, Uniform, Warp, f16, f32, i32, u8, u32, u64

@wt.device
def search(x, place):
    '''x[place], or else 0, by looking at every element.'''
    found = PerLane(x.dtype.type(0))
    for j in wt.range(x.size):
        if j == place:
            found = x[j]
    return found
"""
_numbers = itertools.count()


def defined(text, name):
    filename, names = f"<answer {next(_numbers)}>", {}
    text = f"{_HEADER}\n{text}\n"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    exec(compile(text, filename, "exec"), names)
    return names[name]


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def verdict_on(name, *changes, **options):
    """On the solution, with each old text replaced by the new one that follows it.

    `options` replace those of the exercise.
    """
    answer = defined(edited(solution_text(name), *changes), name)
    return course.check(answer, replace(exercise_named(name), **options))


def verdict_on_body(name, body):
    """On a kernel with the solution's signature."""
    signature = solution_text(name).partition("None:\n")[0]
    return course.check(defined(f"{signature}None:{body}", name))


def lesson_named(start):
    return next(lesson for lesson in lessons() if lesson.name.startswith(start))
