"""Bugs that no run can show as a wrong result, or that may be meant, are warnings."""

import numpy as np
import pytest
from support.texts import arguments, kernel_from, kernel_of

import warptypes as wt


def warnings_of(launch, *args):
    return wt.check(launch, *args, schedules=0, widths=()).warnings


def last_block(order="acq_rel", sync="warp.block.sync()"):
    return f"""
out.atomic_add(0, x[i])
{sync}
if warp.block.thread == 0 and out.atomic_add(1, 1, order="{order}") == 3:
    out[2] = out.atomic_load(0)"""


def flag(release="release", acquire="acquire"):
    return f"""
if i == 0:
    x.atomic_store(0, 7)
    out.atomic_store(0, 1, order="{release}")
if i == 200:
    while out.atomic_load(0, order="{acquire}") == 0:
        pass
    out[1] = x.atomic_exchange(0, 0)"""


BEST_SO_FAR = """
while warp.lane == 0 and (j := out.atomic_add(0, 1)) < 20:
    if x[i] > out.atomic_load(1):
        out.atomic_max(1, x[i])"""


@pytest.mark.parametrize(
    ("case", "fix"),
    [
        (last_block(), None),
        (last_block("relaxed"), 'line 6 `order="acq_rel"`'),
        (last_block(sync="pass"), "`warp.block.sync()` before line 6"),
        (flag(), None),
        (flag(release="relaxed"), 'line 6 `order="release"`'),
        (flag(acquire="relaxed"), 'line 8 `order="acquire"`'),
        (flag(release="relaxed").replace("out[1] = x.atomic_exchange", "x.atomic_add"), "release"),
        (flag("relaxed", "relaxed").replace("x.atomic", "out.atomic"), None),
        (BEST_SO_FAR, None),
    ],
)
def test_a_handoff_of_atomic_data_needs_its_orders_too(case, fix):
    found = warnings_of(kernel_from(case)[4, 64], *arguments())
    assert ["[stale-read]" in text and fix in text for text in found] == [True] * bool(fix), found


def test_a_missing_sync_before_a_ticket_changes_the_result():
    with pytest.raises(wt.KernelFault, match="schedule-dependent"):
        wt.check(kernel_from(last_block(sync="pass"))[4, 64], *arguments())


@pytest.mark.parametrize(
    ("lines", "warns"),
    [
        ("for k in wt.range(4):\n    total += v * v", True),
        ("for k in range(4):\n    total = wt.fma(v, v, total)", True),
        ("for k in wt.range(4):\n    total += v", False),
        ("total = 1 + wt.exp(v)", False),
    ],
)
def test_a_threads_own_sum_that_overflows_and_is_hidden(lines, warns):
    body = f"v, total = x[warp.lane], PerLane(f16(0))\n{lines}\nx[warp.lane] = 1 / total"
    found = warnings_of(kernel_of(body, "x")[1, 32], np.full(32, 200, np.float16))
    assert ["sum infinite" in text and "f32" in text for text in found] == [True] * warns
