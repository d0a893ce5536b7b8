"""`wt.check` finds no fault in the project's own right kernels, and does in their mutants."""

import pytest
from support import launches, mutants

import warptypes as wt

# Their results follow the order of their atomics, so they need an `expect`.
ANY_ORDER = {
    "quickstart.keep_positive",
    "sum_that_only_lane_0_has.fixed",
}
# Their grids or their results are made for one width.
ONE_WIDTH = {
    "04_ballot_and_compaction.keep_multiples",
    "05_divergence_and_groups.moved_out",
    "05_divergence_and_groups.with_a_group",
    "06_coordinator_and_workers.work_off",
    "09_bitonic_sort.sort_rows",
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
    (script,) = (path for path in launches.example_scripts() if "last_block" in path.stem)
    launch, arguments = launches.launches_of(script)[0]
    mutations = mutants.mutations_of(launch, **arguments)
    assert len({mutation.kind for mutation in mutations}) >= 4
    for mutation in mutations:
        with mutants.mutant(launch, mutation) as broken, pytest.raises(wt.KernelFault):
            wt.check(broken, **arguments)
