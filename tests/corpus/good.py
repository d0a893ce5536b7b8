"""Correct kernels that look dangerous. Neither mypy --strict nor a launch may refuse one."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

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
    WarpId,
    f32,
    i32,
    i64,
    kernel,
    u32,
    u64,
)

N = TypeVar("N", bound=wt.Integer | wt.Float)

QUAD = 4
BLOCK_SIZE = 128
STEPS = (1, 2, 4)
LEADERS = Role.lanes(0, 3, "leaders")
ROW = int("8")  # a size that only a launch knows


class Best(NamedTuple):
    value: PerLane[i32]
    place: PerLane[i32]


class Window(NamedTuple):
    mine: PerLane[i32]
    top: Uniform[i32]


class Scaler:
    def __init__(self, factor: int) -> None:
        self.factor = factor

    @wt.device
    def total(self, warp: Warp, v: PerLane[i32]) -> Uniform[i32]:
        return warp.sum(v * self.factor)


SCALER = Scaler(3)


@wt.device
def clamp(v: PerLane[N], low: PerLane[N], high: PerLane[N]) -> PerLane[N]:
    return wt.minimum(wt.maximum(v, low), high)


@wt.device
def better(a: Best, b: Best) -> Best:
    wins = b.value > a.value
    return Best(wt.where(wins, b.value, a.value), wt.where(wins, b.place, a.place))


@wt.device
def tile_range(tile: Tile, v: PerLane[i32]) -> PerLane[i32]:
    if tile.any(v > 50):
        return tile.max(v) - tile.min(v)
    return tile.sum(v)


@wt.device
def group_mean(g: Group, v: PerLane[i32]) -> PerLane[i32]:
    if g.size > 1:
        return g.sum(v) // g.size
    return v


@wt.device
def rounds_of_barriers(block: Block, n: Uniform[i32]) -> Uniform[i32]:
    done = Uniform.from_const(0)
    for _ in wt.range(n):
        block.sync()
        done += 1
    return done


@wt.device
def first_large(warp: Warp, v: PerLane[i32]) -> Uniform[i32]:
    for limit in wt.range(100, 0, -10):
        if warp.any(v > limit):
            return limit
    return Uniform.from_const(0)


@wt.device
def record(out: Buffer[i32], cell: Uniform[i32], lane: PerLane[i32]) -> None:
    if lane == 0:
        out[cell] = cell


@wt.device
def twice(f: Callable[[PerLane[i32]], PerLane[i32]], v: PerLane[i32]) -> PerLane[i32]:
    return f(f(v))


@wt.device
def sign(v: PerLane[i32]) -> PerLane[i32]:
    if v == 0:
        return 0
    return wt.where(v > 0, 1, -1)


@wt.kernel
def grid_stride_then_reduce(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    total = PerLane(0)
    for i in wt.range(warp.grid.thread, x.size, warp.grid.threads):
        total += x[i]
    out.atomic_add(0, warp.reduce_sum(total))


@kernel
def imported_decorator(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.sum(x[i])


@wt.kernel
def uniform_start_then_varying(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    best = x[0]
    for i in wt.range(warp.lane, x.size, warp.width):
        best = wt.maximum(best, x[i])
    doubled = best * 2
    doubled += best
    out[warp.grid.thread] = warp.max(doubled)


@wt.kernel
def uniform_list_then_varying(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    sums = [x[0]] * 2
    for k in range(2):
        sums[k] += x[i] * k
    out[i] = sums[0] + sums[1]


@wt.kernel
def register_tile(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    acc = [PerLane(0.0)] * 4
    for step in wt.range(3):
        for k in range(4):
            acc[k] += (x[i] + step * k).astype(f32)
    out[i] = sum(acc, PerLane(0.0)).astype(i32)


@wt.kernel
def numbers_chosen_by_lane(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = PerLane(0)
    if x[i] > 50:
        v = 7
    out[i] = v + (1 if x[i] % 2 == 0 else 0)


@wt.kernel
def generic_helper(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = clamp(x[i], x[0], x[1]) + clamp(x[i].astype(f32), PerLane(2.0), PerLane(9.5)).astype(
        i32
    )


@wt.kernel
def reduce_by_library_function(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[warp.grid.warp] = warp.reduce(x[i], wt.maximum)


@wt.kernel
def scan_by_lambda(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.scan(x[i], lambda a, b: a ^ b)


@wt.kernel
def reduce_pairs_by_lambda(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    low, high = warp.reduce(
        (x[i], x[i]), lambda a, b: (wt.minimum(a[0], b[0]), wt.maximum(a[1], b[1]))
    )
    out[warp.grid.warp] = high - low


@wt.kernel
def scan_named_tuples(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = warp.scan(Best(x[i], warp.lane), better).place


@wt.kernel
def named_tuple_keeps_fields_apart(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    window = Window(x[i], warp.max(x[i]))
    moved = window._replace(mine=window.mine + 1)
    if moved.top > 90:
        out[i] = warp.sum(moved.mine)


@wt.kernel
def list_keeps_items_apart(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    both = [x[i], warp.min(x[i])]
    if both[1] < 5:
        out[i] = warp.sum(both[0])


@wt.kernel
def starred_unpacking(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    top, *rest = warp.max(x[i]), x[i], x[i] + 1
    if top > 3:
        out[i] = warp.sum(rest[0] * rest[1])


@wt.kernel
def comprehension_of_collectives(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    totals = [warp.sum(x[i] >> k) for k in range(3) if k != 1]
    if all(total > 0 for total in totals):
        out[i] = warp.shuffle_xor(x[i], 1) + totals[-1]


@wt.kernel
def list_grown_over_the_width(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    partials = []
    for shift in range(warp.width.bit_length() - 1):
        partials.append(warp.max(x[i] >> shift))
    if partials[-1] > 0:
        out[i] = warp.sum(x[i])


@wt.kernel
def warp_number_by_literal(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i // 64 % 2 == 0:
        out[i] = warp.sum(x[i])


@wt.kernel
def warp_number_by_width(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.block.thread // warp.width == 1:
        out[i] = warp.sum(x[i])


@wt.kernel
def warp_number_by_shift(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if (i.astype(i64) >> 6) & 1 == 1:
        out[i] = warp.sum(x[i])


@wt.kernel
def block_number_by_threads(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i // warp.block.threads == 1:
        out[i] = warp.block.sum(x[i])


@wt.kernel
def block_number_by_global(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if i // BLOCK_SIZE != 1:
        out[i] = warp.block.max(x[i])


@wt.kernel
def id_built_by_hand(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    t = warp.block.index * warp.block.threads + warp.block.thread
    if t // warp.width > 1:
        out[t] = warp.min(x[t])


@wt.kernel
def tile_sized_by_global(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.lane // QUAD != 2:
        out[i] = warp.tile(QUAD).sum(x[i])


@wt.kernel
def tile_of_unknown_size(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    row = warp.tile(ROW)
    if i // ROW % 3 == 0 and row.index > 0 and row.any(x[i] > 9):
        out[i] = row.sum(x[i]) + warp.tile(2).max(x[i])


@wt.kernel
def tile_as_wide_as_the_warp(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    whole = warp.tile(warp.width)
    if whole.sum(x[i]) % 2 == 0:
        out[i] = warp.max(x[i])


@wt.kernel
def half_warps(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    half = warp.tile(warp.width // 2)
    if half.index == 1:
        out[i] = tile_range(half, x[i])


@wt.kernel
def group_helper_in_a_branch(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if x[i] % 3 == 0:
        with warp.active() as g:
            out[i] = group_mean(g, x[i])


@wt.kernel
def partition_agrees_on_its_key(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    key = x[i] % 4
    with warp.partition(key) as peers:
        if key > 1:
            out[i] = peers.sum(x[i])


@wt.kernel
def nested_groups(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    with warp.only(x[i] > 20) as outer:
        total = outer.sum(x[i])
        with warp.only(LEADERS) as inner:
            if total > 100:
                out[i] = inner.max(x[i]) + inner.rank


@wt.kernel
def barriers_in_a_helper(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = rounds_of_barriers(warp.block, x.size // 128)


@wt.kernel
def helper_leaves_a_loop_together(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if first_large(warp, x[i]) > 80:
        out[i] = warp.sum(x[i])


@wt.kernel
def uniform_argument_of_varying_class(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    record(out, i // warp.width, warp.lane)


@wt.kernel
def single_lane_at_a_computed_index(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i // warp.width] = warp.reduce_sum(x[i])


@wt.kernel
def method_as_helper(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if SCALER.total(warp, x[i]) > 0:
        out[i] = warp.max(x[i])


@wt.kernel
def function_as_argument(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    out[i] = twice(lambda v: v * 3 + 1, x[i]) + sign(x[i] - 50)


@wt.kernel
def local_function_follows_its_argument(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread

    def above(v: PerLane[i32], limit: int = 40) -> PerLane[wt.bool_]:
        return v > limit

    if above(warp.max(x[i])):
        out[i] = warp.count(above(x[i], limit=60))


@wt.kernel
def walrus_keeps_uniformity(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if (top := warp.max(x[i])) > 95 and warp.any(x[i] == top - 1):
        out[i] = warp.sum(x[i])


@wt.kernel
def variable_is_uniform_again(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x[i]
    v = warp.max(v)
    if v > 90:
        out[i] = warp.sum(x[i])


@wt.kernel
def constant_of_varying_class(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    rounds = PerLane(2)
    for _ in wt.range(rounds):
        out[i] = out[i] + warp.sum(x[i])


@wt.kernel
def unrolled_loop_binds_its_names(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for shift in range(warp.width // 16):
        last = warp.shuffle_up(x[i], shift)
    d = warp.width // 2
    while d:
        other = warp.shuffle_xor(last, d)
        d //= 2
    out[i] = other


@wt.kernel
def plain_branches_choose_nothing(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if warp.width == 64:
        distance, extra = 32, x[i]
    else:
        distance = 16
    out[i] = warp.shuffle_xor(x[i], distance)
    if warp.width == 64:
        out[i] = out[i] + extra


@wt.kernel
def earlier_round_binds_a_name(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for k in range(warp.block.warps):
        if k == 0:
            total = x[i]
        else:
            total += warp.shuffle_down(total, k)
    out[i] = total


@wt.kernel
def plain_counter_inside_run_time_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x[i]
    for _ in wt.range(x[0] % 3 + 1):
        d = 1
        while d < warp.width:
            v += warp.shuffle_xor(v, d)
            d *= 2
    out[i] = v


@wt.kernel
def lanes_rejoin_after_a_ragged_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x[i]
    while v > 10:
        v //= 2
        if v % 7 == 0:
            break
    out[i] = warp.sum(v)


@wt.kernel
def loop_until_all_are_done(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = x[i]
    while True:
        v = v // 2 if v > 3 else v
        if warp.all(v <= 3):
            break
    out[i] = v


@wt.kernel
def else_of_a_uniform_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for limit in wt.range(3):
        if warp.count(x[i] > 40 + limit) < 3:
            break
    else:
        out[i] = warp.sum(x[i])


@wt.kernel
def else_of_a_ragged_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    for _ in wt.range(x[i] % 3):
        out[i] = out[i] + 1
    else:
        out[i] = warp.sum(out[i])


@wt.kernel
def peel_set_bits(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    waiting = warp.ballot(x[i] > 90)
    while waiting != 0:
        leader = wt.first_set(waiting)
        out[i] = out[i] + warp.broadcast(x[i], leader)
        waiting &= ~(u64(1) << leader)


@wt.kernel
def swap_in_a_loop(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    a, b = x[0], x[1]
    for _ in wt.range(3):
        a, b = b, a + b
    if a > 0:
        out[i] = warp.sum(x[i] + b)


@wt.kernel
def buffers_swap_while_compiling(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    t = warp.block.thread
    source, target = warp.block.shared(i32, BLOCK_SIZE), warp.block.shared(i32, BLOCK_SIZE)
    source[t] = x[i]
    for step in STEPS:
        warp.block.sync()
        target[t] = source[t] + source[t ^ step]
        source, target = target, source
    out[i] = source[t]


@wt.kernel
def builtins_on_values(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    q, r = divmod(x[i], 7)
    out[i] = min(q, r) + max(q, r, warp.lane) + abs(q - r) + min(q, 3)


@wt.kernel
def zip_and_enumerate(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    values = x.load_vector(i // 2 * 2, 2)
    for k, (v, weight) in enumerate(zip(values, (3, 5), strict=True)):
        out[i] = out[i] + warp.sum(v * weight) * k


@wt.kernel
def fold_by_functools(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    top = functools.reduce(lambda a, b: a + b, [warp.max(x[i]), warp.min(x[i])])
    if top > 0:
        out[i] = warp.sum(x[i])


@wt.kernel
def named_lanes_and_warps(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    v = warp.broadcast(x[i], LaneId(5))
    if warp.index == WarpId(1):
        out[i] = warp.sum(v)
    if warp.lane == LaneId(2) or LEADERS.contains(warp.lane):
        out[i] = -1


@wt.kernel
def single_lane_accumulates(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    total = SingleLane(0, 0)
    for step in wt.range(3):
        total += warp.reduce_sum(x[i] * step)
    out[i] = total.broadcast()


@wt.kernel
def totals_added_once(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    total = warp.block.sum(x[i])
    if warp.block.thread == 0:
        out.atomic_add(0, total)
    out.atomic_add(1, warp.sum(x[i]) // warp.width)


@wt.kernel
def hash_in_unsigned(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    h = x[i].view(u32) * 2654435761
    h ^= h >> 15
    out[i] = (h % 1000).astype(i32)


@wt.kernel
def flags_of_plain_type(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    outside = not 10 <= x[i] < 90
    wanted = wt.where(x[i] > 5, True, False) & outside
    out[i] = warp.count(outside) + warp.count(wanted or x[i] in (1, 2))


@wt.kernel
def methods_of_plainly_typed_values(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    found = x[i] > 90
    if x[i] < 5:
        found = True
    clipped = x[i] if x[i] > 50 else 0
    out[i] = (not found).astype(i32) + clipped.astype(f32).astype(i32)


@wt.kernel
def fields_of_a_reduced_tuple(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    best = warp.reduce(Best(x[i], i), better)
    out[warp.grid.warp] = best.place
    out[100 + warp.grid.warp] = warp.reduce_max(x[i]) * (i // warp.width)


@wt.kernel
def loop_leaves_the_rest_alone(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    limit, v = x[0], x[i]
    if v > 50:
        while v > limit:
            v -= 9
    if limit > 0:
        out[i] = warp.sum(v)


@wt.kernel
def one_name_for_every_counter(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    acc = [PerLane(0)] * 2
    for k in wt.range(3):
        acc[0] += x[k]
    for k in range(2):
        acc[k] += x[i] >> k
    for k in wt.range(warp.lane):
        acc[1] += k
    out[i] = acc[0] + acc[1]


@wt.kernel
def walrus_behind_and(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    while (left := x[i] - out[i]) > 10 and (half := left // 2) > 6:
        out[i] += half
    if i > 0 and (before := x[i - 1]) > 5:
        out[i] += before


@wt.kernel
def annotated_variables(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    top: Uniform[i32] = warp.max(x[i])
    v: PerLane[i32] = top
    if v > 0:
        v = warp.sum(x[i]) + x[i]
    out[i] = v


@wt.kernel
def uniform_assertion_and_print(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    assert x[i] >= 0, f"lane {warp.lane} has {x[i]}"
    if x[i] < 0:
        print("negative", x[i])
    out[i] = warp.sum(x[i])


class Point(NamedTuple):
    x: PerLane[i32]
    y: PerLane[i32]

    def dot(self, other: "Point") -> PerLane[i32]:
        return self.x * other.x + self.y * other.y


@wt.kernel
def method_of_a_named_tuple(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    point = Point(*divmod(x[i], 8))
    out[i] = warp.sum(point.dot(point)) if warp.index < 2 else x[i]


@wt.kernel
def uniform_short_circuit(warp: Warp, x: Buffer[i32], out: Buffer[i32]) -> None:
    i = warp.grid.thread
    if any(warp.max(x[i] % m) == 0 for m in (3, 5)) or warp.lane in Role.odd(32):
        out[i] = 1
