import pickle

import numpy as np
import pytest

import warptypes as wt
from warptypes import LaneId, Role, Warp, WarpId


def test_ids_are_distinct_immutable_numbers():
    assert [10, 11, 12][LaneId(2)] == 12
    assert LaneId(np.int64(7)) == LaneId(7) != WarpId(7)
    assert LaneId(3) < LaneId(4)
    assert pickle.loads(pickle.dumps(WarpId(9))) == WarpId(9)
    with pytest.raises(AttributeError):
        LaneId(1)._n = 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: LaneId(64),
        lambda: LaneId(-1),
        lambda: WarpId(2**16),
        lambda: Role.lanes(3, 3, "none"),
        lambda: Role.lanes(0, 65, "wide"),
        lambda: Role.lane(64, "far"),
        lambda: Role.from_mask(2**64, "wide"),
        lambda: Role.from_mask(-1, "negative"),
        lambda: Role.even(48),
        lambda: Role.even(32).complement(24),
        lambda: Warp(12),
    ],
)
def test_numbers_out_of_range(make):
    with pytest.raises(ValueError):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda: LaneId(WarpId(1)),
        lambda: WarpId(LaneId(1)),
        lambda: LaneId(1.0),
        lambda: Role.even(32).contains(WarpId(2)),
    ],
)
def test_one_id_does_not_pass_for_the_other(make):
    with pytest.raises(TypeError):
        make()


def test_roles_are_sets(width):
    def lanes(role):
        return {n for n in range(64) if role.contains(LaneId(n))}

    even, low = Role.even(width), Role.low_half(width)
    assert lanes(even) == set(range(0, width, 2))
    assert lanes(Role.odd(width)) == set(range(1, width, 2))
    assert lanes(low) == set(range(width // 2))
    assert lanes(Role.high_half(width)) == set(range(width // 2, width))
    assert lanes(even | low) == lanes(even) | lanes(low)
    assert lanes(even & low) == lanes(even) & lanes(low)
    assert lanes(even - low) == lanes(even) - lanes(low)
    assert (even - even).count() == 0
    assert len({even, Role.even(width)}) == 1


def test_a_role_answers_for_every_lane(width):
    warp, role = Warp(width), Role.lanes(3, 9, "some")
    assert np.flatnonzero(role.contains(warp.lane).get()).tolist() == list(range(3, 9))
    assert not (role - role).contains(warp.lane).get().any()
    assert not role.contains(warp.lane + 64).get().any()


def test_a_role_must_fit_the_warp():
    with pytest.raises(wt.CompileError, match="lane 63 is not in a warp of 32"):
        Role.odd(64).contains(Warp(32).lane)
