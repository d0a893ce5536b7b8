"""The exercises of the notebook on atomics."""

from collections.abc import Iterator

import numpy as np

import warptypes as wt
from warptypes import Buffer, Warp, i32

from .._exercise import Case, Exercise, Result
from ._inputs import blocks_for, digits


@wt.kernel
def count_grades(warp: Warp, marks: Buffer[i32], counts: Buffer[i32]) -> None:
    block = warp.block
    private = block.shared(i32, 11)
    if block.thread < 11:
        private[block.thread] = 0
    block.sync()
    for i in wt.range(warp.grid.thread, marks.size, warp.grid.threads):
        private.atomic_add(marks[i] // 10, 1)
    block.sync()
    if block.thread < 11:
        counts.atomic_add(block.thread, private[block.thread])


def count_grades_cases(width: int) -> Iterator[Case]:
    for size, blocks in (9, 1), (333, 3), (2048, 2):
        marks = digits(i32, size, low=0, high=100)
        marks[-1] = 100
        yield Case(blocks, 128, marks, Result(np.bincount(marks // 10), i32, start=0))


@wt.kernel
def spending(warp: Warp, who: Buffer[i32], amounts: Buffer[i32], totals: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i < who.size:
        customer = who[i]
        with warp.partition(customer) as alike:
            together = alike.sum(amounts[i])
            if alike.rank == 0:
                totals.atomic_add(customer, together)


def spending_cases(width: int) -> Iterator[Case]:
    for size, customers in (9, 3), (150, 40), (512, 5):
        who, amounts = digits(i32, size, low=0, high=customers - 1), digits(i32, size, low=1)
        totals = Result(np.bincount(who, amounts, customers), i32, start=0)
        yield Case(blocks_for(size, 128), 128, who, amounts, totals)


EXERCISES = [
    Exercise(
        count_grades,
        count_grades_cases,
        {"sectors": 1.15},
        "Count in shared memory, and add each block's counts to `counts` once, at the end.",
    ),
    Exercise(
        spending,
        spending_cases,
        {"atomic_collisions": 1, "warp_instructions": 4},
        "Let the lanes that have the same customer add up their amounts, and do one atomic.",
    ),
]
