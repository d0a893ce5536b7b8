"""NVRTC miscompiles `a[24 - 6 * k]` beside `a[12]`, unless the index is widened as unsigned."""

import numpy as np
import pytest
from support.agreement import agree
from support.texts import kernel_of

# Each gives `j`, which is 12 in some threads.
INDICES = [
    "j = 24 - 6 * k",
    "j = k * -4 + 20",
    "j = -(3 * k) + 18",
    "j = ~(3 * k) + 19",
    "j = (24 - 6 * k).astype(i64)",
    "j = (24 - 6 * k).astype(i16)",
    "j = (k.astype(u32) * 0xFFFFFFFA + 24).astype(i32)",
    "j = PerLane(24)\nfor d in wt.range(-6, -5):\n    j += d * k",
    "kept = warp.local(i32, 1)\nkept[0] = 24 - 6 * k\nj = kept[0]",
]
ALONE = "if i != 64:\n    return\n"
ARRAYS = ["a = warp.local(i32, 32)", ALONE + "a = warp.block.shared(i32, 32)", ALONE + "a = x"]
USES = [
    "a[12] = 111\na[j] = 222\nout[i] = a[12]",
    "a[j] = 111\na[12] = 222\nout[i] = a[j]",
    "a[12] = 111\na.store_vector(j, [222, 333])\nout[i] = a[12]",
]


@pytest.mark.gpu
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("array", ARRAYS)
@pytest.mark.parametrize("index", INDICES)
def test_accesses_to_one_element_stay_in_order(index, array, use):
    head = "i = warp.grid.thread\nk = (warp.block.thread + warp.block.index) & 3"
    kernel = kernel_of("\n".join([head, index, array, use]), "x, out")
    agree(kernel[3, 32], np.zeros(32, "i4"), np.zeros(96, "i4"))
