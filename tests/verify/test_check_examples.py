"""`wt.check` finds no fault in the project's own right kernels, and does in their mutants."""

import pytest
from support import launches, mutants

import warptypes as wt

# Their results follow the order of their atomics, so they need an `expect`.
ANY_ORDER = {
    "10_races_and_schedules.sum_in_any_order",
    "quickstart.keep_positive",
    "sum_that_only_lane_0_has.fixed",
}
# Their grids or their results are made for one width.
ONE_WIDTH = {
    "06_divergence.moved_out",
    "06_divergence.with_a_group",
    "09_atomics_and_histograms.work_off",
    "11_32_and_64_lanes.sort_each_warp",
    "11_32_and_64_lanes.sum_for_32",
    "divergence.share_of_positives",
    "ballot_cut_to_32_bits.fixed",
    "ticket_that_is_not_shared.fixed",
}


def check(recorded):
    options = {"expect": lambda *_: True} if recorded.name in ANY_ORDER else {}
    widths = () if recorded.name in ONE_WIDTH else (32, 64)
    return wt.check(recorded.launch, **recorded.arguments, **options, widths=widths, schedules=4)


def first_of_each(recordings):
    return {recorded.name: recorded for recorded in reversed(recordings)}.values()


@pytest.mark.parametrize("script", launches.example_scripts(), ids=lambda path: path.stem)
def test_examples(script):
    for recorded in first_of_each(launches.launches_of(script)):
        assert not check(recorded).warnings


def test_routines():
    recordings = first_of_each(launches.launches_of_routines(2 * 8192 + 77))
    assert len(recordings) >= 5
    for recorded in recordings:
        assert not check(recorded).warnings


def test_every_mutant_of_a_hand_over_between_blocks_is_caught():
    (script,) = (path for path in launches.example_scripts() if "schedules" in path.stem)
    found = launches.launches_of(script)
    launch, arguments = next(one for one in found if one.name.endswith("sum_in_fixed_order"))
    mutations = mutants.mutations_of(launch, **arguments)
    assert len({mutation.kind for mutation in mutations}) >= 4
    for mutation in mutations:
        with mutants.mutant(launch, mutation) as broken, pytest.raises(wt.KernelFault):
            wt.check(broken, **arguments)
