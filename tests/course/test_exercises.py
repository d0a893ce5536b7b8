"""Each exercise passes its solution and other good answers, and fails one that costs too much."""

import pytest
from support.answers import verdict_on, verdict_on_body

from warptypes import course
from warptypes._tools.course_files import lessons
from warptypes.course._exercises import all_exercises

EXERCISES = all_exercises()
BY_SEARCH = "x[warp.lane]", "search(x, warp.lane)"

# Changes to the solution. Where there is none, the notebook's own starter is the costly answer.
COSTLY = {
    "distance": ("a[i]", "search(a, i)"),
    "to_grey": ("0.6 * green", "sum(0.1 * rgb[1, row, column] for _ in range(6))"),
    "edges": (
        "abs(down)",
        "abs(down) + sum(0 * image[(row + n) % rows, column] for n in range(9))",
    ),
    "share_of_positives": (
        "warp.sum(max(v, 0))",
        "sum(warp.shuffle(max(v, 0), n) for n in range(warp.width))",
    ),
    "row_spread": (
        *("warp.grid.warp, x.shape[0], warp.grid.warps", "warp.grid.thread, x.shape[0], 256"),
        *("warp.lane, x.shape[1], warp.width", "x.shape[1]"),
        *("warp.reduce_max(greatest) - warp.reduce_min(least)", "greatest - least"),
    ),
    "record_highs": (
        "warp.scan(x.load(i, where=i < x.size, other=0), wt.maximum)",
        "*(x.load(i - n, where=0 <= i - n < x.size, other=0) for n in range(warp.width))",
    ),
    "shift_left": ("    neighbour = ", "    warp.block.sync()\n    neighbour = "),
    "count_zeros": (
        *("warp.lane == 0", "(votes >> warp.lane) & 1 == 1"),
        *("wt.popcount(votes)", "1"),
    ),
    "pair_sums": ("x[2 * i] + x[2 * i + 1]", "search(x, 2 * i) + search(x, 2 * i + 1)"),
    "look_up": ("table.load(key, where=0 <= key < table.size, other=0)", "search(table, key)"),
    "add_one": ("x[i]", "search(x, i)"),
    "total": ("x.load(i, where=i < x.size, other=0)", "search(x, i)"),
    "mirror_block": ("x[block.thread]", "search(x, block.thread)"),
    "odd_ones_together": ("x[warp.lane]", "max(search(x, warp.lane) for _ in range(3))"),
    **dict.fromkeys(("squares", "mirror", "differences", "butterfly"), BY_SEARCH),
    **dict.fromkeys(("below_the_peak", "running_sum", "keep_odd", "run_lengths"), BY_SEARCH),
}

# Answers that a student may well give, and that the limits must leave room for.
ALSO_GOOD = {
    "distance": """
    for i in wt.range(warp.block.index * warp.block.threads + warp.block.thread, a.size, 10**6):
        if a[i] > b[i]:
            out[i] = a[i] - b[i]
        else:
            out[i] = b[i] - a[i]
""",
    "add_bias": """
    for row in wt.range(warp.grid.warp, x.shape[0], warp.grid.warps):
        for column in wt.range(warp.lane, x.shape[1], warp.width):
            out[row, column] = x[row, column] + bias[column]
""",
    "edges": """
    c, r, _ = warp.grid.thread_xyz
    rows, columns = image.shape
    if r < rows and c < columns:
        def at(i, j):
            return image[i, j] if 0 <= i < rows and 0 <= j < columns else image[r, c]
        out[r, c] = abs(at(r, c + 1) - at(r, c - 1)) + abs(at(r + 1, c) - at(r - 1, c))
""",
    "two_recipes": """
    t = warp.block.thread
    i = warp.block.index * 128 + t % 64 * 2 + t // 64
    if i < x.size:
        v = x[i]
        if i % 2 == 0:
            for _ in range(10):
                v = wt.sqrt(v + 1)
        else:
            for _ in range(10):
                v = v * 0.5 + 1
        x[i] = v
""",
    "share_of_positives": """
    i = warp.grid.thread
    with warp.only(i < x.size and x[i] > 0) as positive:
        x[i] = x[i] / positive.sum(x[i])
""",
    "dot": """
    for start in wt.range(0, a.size, warp.grid.threads):
        i = start + warp.grid.thread
        total.atomic_add(0, warp.reduce_sum(a[i] * b[i] if i < a.size else 0.0))
""",
    "row_spread": """
    for row in wt.range(warp.grid.warp, x.shape[0], warp.grid.warps):
        least, greatest = PerLane(np.inf), PerLane(-np.inf)
        for column in wt.range(warp.lane, x.shape[1], warp.width):
            least = min(least, x[row, column])
            greatest = max(greatest, x[row, column])
        out[row] = warp.max(greatest) - warp.min(least)
""",
    "drop_spaces": """
    filled = PerLane(0)
    for start in wt.range(0, text.size, warp.width):
        i = start + warp.lane
        keep = wt.where(i < text.size and text[i] != ord(" "), 1, 0)
        place = filled + warp.exclusive_sum(keep)
        if keep == 1:
            out[place] = text[i]
        filled += warp.sum(keep)
    if warp.lane == 0:
        length[0] = filled
""",
    "spread_heat": """
    t, n = warp.block.thread, warp.block.threads
    ring = warp.block.shared(f32, (2, n))
    ring[0, t] = heat[t]
    warp.block.sync()
    for step in wt.range(steps):
        now = ring.row(step % 2)
        ring[1 - step % 2, t] = (now[(t + n - 1) % n] + now[(t + 1) % n]) / 2
        warp.block.sync()
    heat[t] = ring[steps % 2, t]
""",
    "squares": """
    for i in wt.range(warp.lane, x.size, warp.width):
        if i < out.size:
            out[i] = x[i] * x[i]
""",
}


def needs_its_tools(name):
    if EXERCISES[name].proved:
        pytest.importorskip("z3")


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes(name):
    needs_its_tools(name)
    verdict = course.check(EXERCISES[name].solution)
    assert verdict and "limit" in verdict.details, verdict


@pytest.mark.parametrize("name", COSTLY)
def test_a_right_but_costly_answer_fails(name):
    needs_its_tools(name)
    first, *_, measured = EXERCISES[name].cases(32)  # a slow kernel is slow to try on all
    verdict = verdict_on(name, *COSTLY[name], widths=(32,), cases=lambda _: (first, measured))
    assert verdict.status == "too costly" and EXERCISES[name].advice in verdict.summary, verdict


def test_every_exercise_that_starts_empty_has_a_costly_answer():
    cells = [cell for lesson in lessons() for cell in lesson.cells() if cell.exercise]
    assert {cell.exercise for cell in cells if "..." in cell.text} <= set(COSTLY)


@pytest.mark.parametrize("name", ALSO_GOOD)
def test_another_good_answer_passes(name):
    assert (verdict := verdict_on_body(name, ALSO_GOOD[name])), verdict
