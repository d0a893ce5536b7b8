"""Kernels with one mistake each. mypy and a launch both report it, on the line with its code."""

import math
from typing import NamedTuple

import warptypes as wt
from warptypes import (
    Block,
    Buffer,
    Group,
    LaneId,
    PerLane,
    Role,
    SingleLane,
    Tile,
    Uniform,
    Warp,
    f32,
    i32,
    i64,
    kernel,
    u8,
)

QUAD = 4
ODD_SIZE = 3 * QUAD
ROW = int("8")  # a size that only a launch knows


class Window(NamedTuple):
    mine: PerLane[i32]
    top: Uniform[i32]


class Summer:
    @wt.device
    def total(self, warp: Warp, v: PerLane[i32]) -> Uniform[i32]:
        return warp.sum(v)


SUMMER = Summer()


def undecorated(v: PerLane[i32]) -> PerLane[i32]:
    return v + 1


@wt.device
def tile_total(tile: Tile, v: PerLane[i32]) -> PerLane[i32]:
    return tile.sum(v)


@wt.device
def barrier(block: Block) -> None:
    block.sync()


@wt.device
def is_odd(v: PerLane[i32]) -> bool:
    return not v % 2 == 0


@wt.device
def mark(out: Buffer[i32], cell: Uniform[i32]) -> None:
    out[cell] = 1


@wt.device
def not_as_uniform_as_it_says(v: PerLane[i32], a: Uniform[i32]) -> Uniform[i32]:
    return a if v > 0 else a + 1  # expect: warp-uniform


@wt.device
def splits_its_tile(tile: Tile, v: PerLane[i32]) -> PerLane[i32]:
    if tile.lane < 2:
        return tile.sum(v)  # expect: warp-divergent
    return v


@wt.device
def splits_its_group(g: Group, v: PerLane[i32]) -> PerLane[i32]:
    if g.rank == 0:
        return v
    return g.max(v)  # expect: warp-divergent


@wt.kernel
def shuffle_in_half_a_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.lane < 16:
        out[i] = warp.shuffle_down(x[i], 8)  # expect: warp-divergent


@kernel
def imported_decorator(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if x[i] > 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def sum_in_else(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if x[i] > 50:
        out[i] = 1
    elif x.size > 0:
        out[i] = warp.sum(x[i])  # expect: warp-divergent


@wt.kernel
def barrier_after_bounds_return(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i >= x.size:
        return
    warp.block.sync()  # expect: warp-divergent


@wt.kernel
def barrier_in_one_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if warp.index == 0:
        warp.block.sync()  # expect: warp-divergent


@wt.kernel
def barrier_by_warp_number(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i // warp.width == 1:
        warp.block.sync()  # expect: warp-divergent


@wt.kernel
def barrier_by_warp_vote(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.any(x[i] > 99):
        barrier(warp.block)  # expect: warp-divergent


@wt.kernel
def sum_by_half_warp_number(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i // 16 == 0:
        out[i] = warp.sum(x[i])  # expect: warp-divergent


@wt.kernel
def sum_by_half_the_width(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.lane // (warp.width // 2) == 0:
        out[i] = warp.sum(x[i])  # expect: warp-divergent


@wt.kernel
def sum_by_shifted_id(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if (i + 1) // 64 == 0:
        out[i] = warp.sum(x[i])  # expect: warp-divergent


@wt.kernel
def sum_by_small_global(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.lane // QUAD == 0:
        out[i] = warp.sum(x[i])  # expect: warp-divergent


@wt.kernel
def wide_tile_under_narrow_tile(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.tile(4).any(x[i] > 50):
        out[i] = tile_total(warp.tile(8), x[i])  # expect: warp-divergent


@wt.kernel
def warp_under_tile_of_unknown_size(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.tile(ROW).index == 0:
        out[i] = warp.max(x[i])  # expect: warp-divergent


@wt.kernel
def tile_of_unknown_size_split(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    row = warp.tile(ROW)
    if row.lane == 0:
        out[i] = row.max(x[i])  # expect: warp-divergent


@wt.kernel
def tile_split_in_helper(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = splits_its_tile(warp.tile(8), x[i])  # call: warp-divergent


@wt.kernel
def group_split_in_helper(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    with warp.active() as g:
        out[i] = splits_its_group(g, x[i])  # call: warp-divergent


@wt.kernel
def outer_group_inside_inner(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    with warp.active() as outer, warp.only(x[i] > 5):
        out[i] = outer.sum(x[i])  # expect: warp-divergent


@wt.kernel
def group_after_its_with(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    with warp.active() as g:
        out[i] = g.rank
    out[i] = g.sum(x[i])  # expect: warp-divergent


@wt.kernel
def group_total_guards_the_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    total = PerLane(0)
    with warp.partition(x[i] % 2) as g:
        total = g.sum(x[i])
    if total > 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def tile_mixes_partitions(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    with warp.partition(warp.lane % 3) as peers:
        if warp.tile(4).broadcast(peers.size, 0) > 10:
            out[warp.grid.thread] = peers.sum(1)  # expect: warp-divergent


@wt.kernel
def choice_thrown_away(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    x[0] if warp.lane > 0 else x[1]  # expect: warp-dropped


@wt.kernel
def warp_vote_inside_role(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    with warp.only(Role.even(warp.width)):
        out[i] = warp.count(x[i] > 0)  # expect: warp-divergent


@wt.kernel
def broadcast_by_the_owner_alone(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    total = warp.reduce_sum(x[i])
    if warp.lane == 0:
        out[i] = total.broadcast()  # expect: warp-divergent


@wt.kernel
def promise_made_in_a_branch(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if x[i] > 3:
        out[i] = x[0].broadcast().assume_uniform()  # expect: warp-divergent


@wt.kernel
def method_helper_in_a_branch(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if x[i] > 3:
        out[i] = SUMMER.total(warp, x[i])  # expect: warp-divergent


@wt.kernel
def scope_and_method_in_a_tuple(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    team, add_up = warp.block, warp.sum
    if x[i] > team.threads:
        out[i] = add_up(x[i])  # expect: warp-divergent


@wt.kernel
def last_link_of_a_chain(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if 5 < x[i] < warp.max(x[i]):  # expect: warp-divergent
        out[i] = 1


@wt.kernel
def right_of_and(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = 1 if x[i] > 5 and warp.all(x[i] > 1) else 0  # expect: warp-divergent


@wt.kernel
def number_chosen_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    rounds = 1 if x[i] > 5 else 2
    for _ in wt.range(rounds):
        warp.sync()  # expect: warp-divergent


@wt.kernel
def constant_on_the_left(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if 0 == warp.lane:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def flag_from_a_helper(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if is_odd(x[i]):
        warp.sync()  # expect: warp-divergent


@wt.kernel
def membership_varies(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if warp.lane in (0, 1):
        warp.sync()  # expect: warp-divergent


@wt.kernel
def walrus_varies(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if (v := x[i] - 3) > 0:
        out[i] = v
    if v > 1:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def augmented_into_varying(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    n = x[0]
    n += x[i]
    while n > 0:
        n -= warp.count(n > 1) + 1  # expect: warp-divergent


@wt.kernel
def varies_from_the_second_round(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    limit = PerLane(3)
    for _ in wt.range(4):
        if limit > 0:
            warp.sync()  # expect: warp-divergent
        limit = x[i]


@wt.kernel
def varies_from_the_second_unrolled_round(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    limit = PerLane(3)
    for _ in range(warp.width // 8):
        if limit > 0:
            warp.sync()  # expect: warp-divergent
        limit = x[i]


@wt.kernel
def count_of_a_ragged_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    steps = Uniform.from_const(0)
    for _ in wt.range(x[i]):
        steps += 1
    if steps > 2:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def round_of_leaving(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    n = Uniform.from_const(0)
    while True:
        n += 1
        found = n * 2
        if x[i] < n:
            break
    if found > 8:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def break_from_an_unrolled_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for d in (1, 2, 4):
        out[i] = warp.shuffle_xor(x[i], d)  # expect: warp-divergent
        if x[i] > d:
            break


@wt.kernel
def else_of_a_broken_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for k in wt.range(3):
        if x[i] == k:
            break
    else:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def return_from_an_inner_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for _ in wt.range(2):
        warp.sync()  # expect: warp-divergent
        for k in wt.range(2):
            if x[i] == k:
                return


@wt.kernel
def list_changed_by_another_name(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    limits = [PerLane(1), PerLane(2)]
    alias = limits
    alias[1] = x[i]
    if limits[1] > 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def list_item_chosen_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    limits = [x[0], x[1]]
    if x[i] > 0:
        limits[0] = x[2]
    if limits[0] > 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def list_rebuilt_in_a_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    row = [PerLane(0), PerLane(0)]
    for _ in wt.range(2):
        row = [v + x[i] for v in row]
    if row[0] > 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def varying_field(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    window = Window(x[i], x[0])
    if window.mine > window.top:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def arm_inside_a_comprehension(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    parts = [warp.sum(x[i]) if x[i] > k else x[i] for k in range(2)]  # expect: warp-divergent
    out[i] = parts[0]


@wt.kernel
def lambda_called_in_a_branch(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    calls = (lambda: warp.sum(x[i]),)  # expect: warp-divergent
    if x[i] > 0:
        out[i] = calls[0]()


@wt.kernel
def local_function_returns_early(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread

    def vote(v: PerLane[i32]) -> PerLane[i32]:
        if v < 0:
            return v
        return warp.count(v > 1)  # expect: warp-divergent

    out[i] = vote(x[i])


@wt.kernel
def old_value_of_an_atomic(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if out.atomic_add(0, 1) == 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def guard_of_a_load_varies(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if x.load(0, where=warp.lane < 3, other=0) > 0:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def distance_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.shuffle_up(x[i], warp.lane % 3)  # expect: warp-uniform


@wt.kernel
def broadcast_lane_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.broadcast(x[i], x[i] % 8)  # expect: warp-uniform


@wt.kernel
def uniform_argument_chosen_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    mark(out, x[0] if x[i] > 0 else x[1])  # expect: warp-uniform


@wt.kernel
def forged_uniform(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = Uniform.from_const(1 if x[i] > 0 else 0)  # expect: warp-uniform


@wt.kernel
def annotation_does_not_hold(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    top: Uniform[i32] = x[i]  # expect: warp-uniform
    out[i] = top


@wt.kernel
def result_does_not_hold(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = not_as_uniform_as_it_says(x[i], x[0])  # call: warp-uniform


@wt.kernel
def single_lane_at_every_index(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.reduce_min(x[i])  # expect: warp-single-lane


@wt.kernel
def single_lanes_of_two_lanes(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[0] = warp.reduce_sum(x[i]) + SingleLane(x[i], 5)  # expect: warp-single-lane


@wt.kernel
def single_lane_shuffled(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.shuffle(warp.reduce_sum(x[i]), 0)  # expect: warp-single-lane


@wt.kernel
def single_lane_as_index(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = x[warp.reduce_min(x[i])]  # expect: warp-single-lane


@wt.kernel
def single_lane_in_while(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    while warp.reduce_max(out[i]) < 3:  # expect: warp-single-lane
        out[i] = 5


@wt.kernel
def single_lane_meets_a_choice(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[0] = warp.reduce_sum(x[i]) * (2 if x[i] > 0 else 3)  # expect: warp-single-lane


@wt.kernel
def count_added_by_all(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out.atomic_add(0, warp.count(x[i] > 0))  # expect: warp-replicated


@wt.kernel
def votes_added_by_all(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    n = wt.popcount(warp.ballot(x[i] > 0))
    out.atomic_add(index=warp.block.index, value=n)  # expect: warp-replicated


@wt.kernel
def shuffle_thrown_away(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x[i]
    warp.shuffle_xor(v, 1)  # expect: warp-dropped
    out[i] = v


@wt.kernel
def conversion_thrown_away(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    x[i].astype(f32)  # expect: warp-dropped


@wt.kernel
def barrier_not_called(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    warp.block.sync  # expect: warp-dropped  # noqa: B018


@wt.kernel
def group_not_opened(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    warp.only(warp.lane == 0)  # expect: warp-dropped


@wt.kernel
def lane_beyond_any_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.shuffle(x[i], 64)  # expect: warp-range


@wt.kernel
def distance_beyond_the_tile(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for d in (1, 2, 4):
        out[i] = warp.tile(QUAD).shuffle_xor(x[i], d)  # expect: warp-range


@wt.kernel
def tile_of_twelve(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.tile(ODD_SIZE).sum(x[i])  # expect: warp-range


@wt.kernel
def tile_wider_than_its_parent(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.tile(4).tile(8).sum(x[i])  # expect: warp-range


@wt.kernel
def lane_id_too_large(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.broadcast(x[i], LaneId(64))  # expect: warp-range


@wt.kernel
def step_of_zero(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    for k in wt.range(0, 4, 0):  # expect: warp-range
        out[k] = 1


@wt.kernel
def two_dtypes(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = x[i] + x[i].astype(i64)  # expect: warp-type


@wt.kernel
def fraction_into_integers(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = 0.5  # expect: warp-type


@wt.kernel
def number_too_large(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = (x[i].astype(u8) + 300).astype(i32)  # expect: warp-type


@wt.kernel
def true_division_of_integers(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = x[i] / 2  # expect: warp-type


@wt.kernel
def sum_of_bools(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.sum(x[i] > 0)  # expect: warp-type


@wt.kernel
def atomic_on_bytes(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    warp.block.shared(u8, 4).atomic_add(0, 1)  # expect: warp-type


@wt.kernel
def one_index_for_two_dimensions(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    square = warp.block.shared(i32, (4, 4))
    square[warp.lane] = 1  # expect: warp-type


@wt.kernel
def lane_compared_with_a_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if warp.index == LaneId(1):  # expect: warp-type
        out[0] = 1


@wt.kernel
def assigned_in_one_arm(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if x[i] > 0:
        v = x[i]
    out[i] = v  # expect: warp-unbound


@wt.kernel
def assigned_only_in_a_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    for k in wt.range(x[0]):
        last = x[k]
    out[0] = last  # expect: warp-unbound


@wt.kernel
def plain_counter_in_a_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    count = 0
    for _ in wt.range(x[i]):
        count += 1  # expect: warp-unsupported
    out[i] = count


@wt.kernel
def plain_total_in_a_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    total = 0
    for k in wt.range(x.size):
        total += x[k]  # expect: warp-unsupported
    out[0] = total


@wt.kernel
def plain_flag_in_a_branch(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    found = False
    if x[i] == 7:
        found = True  # expect: warp-unsupported
    out[i] = 1 if found else 0


@wt.kernel
def list_grows_at_run_time(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    kept = [x[0]]
    if x[i] > 0:
        kept.append(x[1])  # expect: warp-unsupported
    out[i] = kept[-1]


@wt.kernel
def plain_range_of_a_size(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    for k in range(x.size):  # expect: warp-unsupported
        out[k] = 0


@wt.kernel
def list_indexed_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = (3, 5, 7)[warp.lane % 3]  # expect: warp-unsupported


@wt.kernel
def read_back_in_a_kernel(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = x[i].get()  # expect: warp-unsupported


@wt.kernel
def helper_without_decorator(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = undecorated(x[i])  # expect: warp-unsupported


@wt.kernel
def math_on_a_value(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = math.floor(x[i].astype(f32))  # expect: warp-unsupported


@wt.kernel
def exception_handling(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    try:  # expect: warp-unsupported
        out[0] = 1
    except IndexError:
        pass


@wt.kernel
def collective_in_an_operator(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.scan(x[i], lambda a, b: a + out.atomic_add(0, b))  # expect: warp-unsupported


@wt.kernel
def sorted_and_dropped(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.grid.thread]
    warp.sort(v)  # expect: warp-dropped
    out[warp.grid.thread] = v


@wt.kernel
def shuffle_in_a_short_circuit(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    v = x[warp.grid.thread]
    if all(warp.shuffle_xor(v, m) < v for m in (1, 2)):  # expect: warp-divergent
        out[warp.grid.thread] = v


@wt.kernel
def lanes_that_take_a_lock_in_turn(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    while out.atomic_cas(0, 0, 1, order="acquire") != 0:
        pass
    turn = x[0]
    x[0] = turn + 1
    out.atomic_store(0, 0, order="release")
    if turn == 3:
        warp.sync()  # expect: warp-divergent


@wt.kernel
def warps_that_take_a_lock_in_turn(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    if warp.lane == 0:
        ticket = out.atomic_add(1, 1)
        while out.atomic_load(0, order="acquire") != ticket:
            pass
    warp.sync()
    turn = x[0]
    warp.sync()
    if warp.lane == 0:
        x[0] = turn + 1
        out.atomic_add(0, 1, order="release")
    if turn == 3:
        warp.sync()
        warp.block.sync()  # expect: warp-divergent
