"""An atomic read of shared memory must be ordered after the atomic store that first sets it."""

import pytest
from support.texts import arguments, kernel_from, marked_lines

import warptypes as wt

HEAD = "t, s, flag = warp.block.thread, warp.block.shared(i32, 128), warp.block.shared(i32, 1)\n"
ZEROED_FLAG = "flag[0] = 0\nwarp.block.sync()\n"
WAIT = "while flag.atomic_load(0, order={!r}) == 0:"

TOO_EARLY = {
    "no sync": "s.atomic_store(t, 0)  # !\ns.atomic_add(x[i], 1)  # !",
    "an exchange": "s.atomic_exchange(t, 0)  # !\nout[i] = s.atomic_load(t ^ 1)  # !",
    "too narrow a sync": "s.atomic_store(t, 0)  # !\nwarp.sync()\ns.atomic_max(t ^ 32, 1)  # !",
    "a flag that nobody zeroes": (
        "if t == 0:\n    flag.atomic_store(0, 1, order='release')  # !\n"
        f"{WAIT.format('acquire')}  # !\n    pass"
    ),
    "a relaxed handoff": (
        f"{ZEROED_FLAG}if t == 0:\n    s.atomic_store(0, 5)  # !\n    flag.atomic_store(0, 1)\n"
        f"{WAIT.format('relaxed')}\n    pass\nout[i] = s.atomic_load(0)  # !"
    ),
}

IN_TIME = {
    "a block sync": "s.atomic_store(t, 0)\nwarp.block.sync()\ns.atomic_add(x[i], 1)",
    "a warp sync": "s.atomic_store(t, 0)\nwarp.sync()\ns.atomic_add(t ^ 1, 1)",
    "its own store": "s.atomic_store(t, 0)\nout[i] = s.atomic_load(t)",
    "every thread stores": "flag.atomic_store(0, 0)\nout[i] = flag.atomic_load(0)",
    "each stores in turn": (
        "for k in range(2):\n    if t == k:\n        flag.atomic_store(0, 0)\n"
        "        out[i] = flag.atomic_load(0)"
    ),
    "a later store": f"{ZEROED_FLAG}flag.atomic_store(0, t)\nv = flag.atomic_load(0)",
    "a handoff": (
        f"{ZEROED_FLAG}if t == 0:\n    s.atomic_store(0, 5)\n"
        "    flag.atomic_store(0, 1, order='release')\n"
        f"{WAIT.format('acquire')}\n    pass\nout[i] = s.atomic_load(0)"
    ),
}


@pytest.mark.parametrize("name", TOO_EARLY)
def test_a_read_that_may_come_first(name):
    case = HEAD + TOO_EARLY[name]
    with pytest.raises(wt.KernelFault) as caught:
        kernel_from(case)[2, 128](*arguments())
    store, read = marked_lines(case)
    assert (caught.value.code, caught.value.lineno) == ("uninitialized", read)
    assert f"first sets it at line {store}" in str(caught.value)


@pytest.mark.parametrize("name", IN_TIME)
def test_no_false_alarm_in_any_chunk(name, several_chunks):
    launch = kernel_from(HEAD + IN_TIME[name])[600, 128]
    assert wt.simulate(launch, *arguments(600 * 128)).faults == []
