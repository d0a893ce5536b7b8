"""Each pass, on the text of a small program."""

import textwrap

import numpy as np
import pytest
from support.texts import kernel_of

from warptypes._ir.layouts import Layout
from warptypes._ir.printer import show
from warptypes._passes.addresses import to_offsets
from warptypes._passes.emulate import emulate
from warptypes._passes.expand import expand
from warptypes._passes.lockstep import lockstep, serves_a_group
from warptypes._passes.negative_factors import with_negative_factors
from warptypes._passes.padding import pad_last_warp
from warptypes._passes.pair import pair_lanes
from warptypes._passes.prune import matters_on_gpu, prune


def analyzed(body, threads=32, width=32, shape=64):
    launch = kernel_of(body, "x").using(width=width)[1, threads]
    return launch._analysed((np.zeros(shape, np.int32),), {})[0]


def simplified(program):
    return prune(expand(program), matters_on_gpu)


def assert_text(program, expected):
    assert textwrap.dedent(show(program).partition("\n")[2]) == textwrap.dedent(expected).strip()


def test_a_load_that_feeds_only_a_single_lane_is_given_to_it():
    assert_text(
        analyzed("x[0] += wt.SingleLane(1, 3)"),
        """
        %0:i32 = load(0:i32, array=x, owner=3)
        require_value(%0, scope=128, code=warp-single-lane)
        %1:i32 = add(%0, 1:i32)
        store(0:i32, %1, array=x, owner=3)
        """,
    )


def test_expansion_writes_a_counted_loop_with_a_counter():
    assert_text(
        expand(analyzed("for i in wt.range(x.size):\n    x[i] = i")),
        """
        %0:i32 = extent(scope=256, array=x, axis=None)
        %1 <- 0:i32
        loop @2:
          %3:bool_ = lt(%1, %0)
          i%4:i32 = copy(%1)
          if %3:
          else:
            exit @2
          store(i%4, i%4, array=x)
          %5:i32 = add(%1, 1:i32)
          %1 <- %5
        """,
    )


def test_expansion_writes_a_collective_with_primitives_and_checks():
    assert_text(
        expand(analyzed("x[0] = warp.count(warp.lane < 3) // x[1]")),
        """
        %0:i32 = lane(scope=128)
        %1:bool_ = lt(%0, 3:i32)
        %2:u64 = ballot(%1, size=32, whole=True)
        %3:i32 = popcount(%2)
        %4:i32 = load(1:i32, array=x)
        %5:bool_ = ne(%4, 0:i32)
        check(%5, %3, code=bad-arithmetic)
        %6:i32 = floor_divide(%3, %4)
        store(0:i32, %6, array=x)
        """,
    )


def test_pruning_drops_what_has_no_effect():
    assert_text(
        simplified(analyzed("unused = x[1] + 2\nold = x.atomic_add(0, 1)")),
        """
        atomic_add(0:i32, 1:i32, array=x, order=relaxed)
        """,
    )


def test_padding_threads_leave_first_and_do_not_count():
    assert_text(
        pad_last_warp(expand(analyzed("x[warp.grid.thread] = 1", threads=10))),
        """
        region @0:
          %1:i32 = thread()
          %2:bool_ = ge(%1, 10:i32)
          if %2:
            exit @0
          %3:i32 = block()
          %4:i32 = multiply(%3, 10:i32)
          %5:i32 = thread()
          %6:i32 = add(%4, %5)
          store(%6, 1:i32, array=x)
        """,
    )


def test_lockstep_predicates_a_branch_around_a_group():
    body = "with warp.only(warp.lane < 3) as g:\n    x[0] = g.size"
    assert_text(
        lockstep(simplified(analyzed(body)), serves_a_group),
        """
        skip%0 <- 0:i32
        %1:i32 = lane(scope=128)
        %2:bool_ = lt(%1, 3:i32)
        %3:bool_ = eq(skip%0, 0:i32)
        %4:bool_ = invert(%2)
        %5:bool_ = and(%3, %4)
        %6:i32 = where(%5, 1:i32, skip%0)
        skip%0 <- %6
        %7:bool_ = eq(skip%0, 0:i32)
        %8:u64 = ballot(%7, size=32, whole=True)
        %9:bool_ = ne(%8, 0:u64)
        if %9:
          %10:bool_ = eq(skip%0, 0:i32)
          %11:u64 = ballot(%10, size=32, whole=True)
          %12:bool_ = eq(skip%0, 0:i32)
          if %12:
            %13:i32 = popcount(%11)
            store(0:i32, %13, array=x)
        %14:bool_ = eq(skip%0, 1:i32)
        %15:i32 = where(%14, 0:i32, skip%0)
        skip%0 <- %15
        """,
    )


def test_pairing_gives_a_thread_two_lanes():
    assert_text(
        pair_lanes(simplified(analyzed("x[0] = warp.sum(warp.lane)", 64, 64))),
        """
        skip_lo%0 <- 0:i32
        skip_hi%1 <- 0:i32
        %2:i32 = lane()
        %3:i32 = copy(%2)
        %4:i32 = lane()
        %5:i32 = or(%4, 32:i32)
        %6:i32 = copy(%5)
        %7:i32 = add(%3, %6)
        %8:i32 = sum(%7, size=32, whole=True)
        %9:i32 = copy(%8)
        %10:i32 = copy(%8)
        store(0:i32, %9, array=x)
        store(0:i32, %10, array=x)
        """,
    )


def test_emulation_splits_a_copy():
    body = "s = warp.block.shared(i32, 2)\ns.copy_async(0, x, 4, 2, where=warp.lane == 0)\n"
    body += "warp.wait_copies()"
    assert_text(
        emulate(simplified(analyzed(body)), asynchronous=False),
        """
        %0:i32 = lane(scope=128)
        %1:bool_ = eq(%0, 0:i32)
        %2 <- 0:i32
        %3 <- 0:i32
        if %1:
          %4:i32 = %5:i32 = load_vector(4:i32, array=x)
          %2 <- %4
          %3 <- %5
        store_vector(0:i32, %2, %3, array=s)
        """,
    )


def test_addresses_follow_the_layout():
    program = simplified(analyzed("x.store_vector((1, warp.lane), [7, 8])", shape=(2, 64)))
    (x,) = program.params
    assert_text(
        to_offsets(program, {x: Layout()}),
        """
        %0:i32 = lane(scope=128)
        %1:i32 = stride(array=x, axis=0)
        %2:i32 = offset(1:i32, %1, %0, 1:i32)
        %3:i32 = and(%0, 1:i32)
        %4:bool_ = eq(%3, 0:i32)
        store_vector(%2, %4, 7:i32, 8:i32, array=x)
        """,
    )
    assert_text(
        to_offsets(program, {x: Layout(dense=False, needs_64bit_offsets=True)}),
        """
        %0:i32 = lane(scope=128)
        %1:i64 = astype(%0)
        %2:i64 = stride(array=x, axis=0)
        %3:i64 = stride(array=x, axis=1)
        %4:i64 = astype(1:i32)
        %5:i64 = offset(%4, %2, %1, %3)
        store(%5, 7:i32, array=x)
        %6:i64 = offset(%1, 1:i64, 1:i64, 1:i64)
        %7:i64 = stride(array=x, axis=0)
        %8:i64 = stride(array=x, axis=1)
        %9:i64 = astype(1:i32)
        %10:i64 = offset(%9, %7, %6, %8)
        store(%10, 8:i32, array=x)
        """,
    )


@pytest.mark.parametrize(
    ("index", "found"),
    [
        ("lane * 3 + 1", False),
        ("(lane - 1) * 33 + 40", False),
        ("lane & ~7", False),
        ("(lane - 3 > 0).astype(i32) * 5", False),
        ("24 - 6 * lane", True),
        ("lane * -4 + 200", True),
        ("(lane * 6 ^ -1) + 25", True),
        ("(lane - 1) * warp.block.index", True),
        ("wt.where(lane < 4, -lane, 0) + 9", True),
    ],
)
def test_negative_factors_are_told_from_negative_terms(index, found):
    program = simplified(analyzed(f"lane = warp.lane\nx[{index}] = 1"))
    assert (program.body[-1].args[0] in with_negative_factors(program)) == found
