"""On random kernels, the plugin refuses the lines that a launch does, and no others."""

from support.mypy_fuzz import check


def test_the_plugin_and_the_launch_agree(tmp_path):
    outcomes = check([*range(8), 2891], tmp_path)  # the last has led the search astray
    assert not {seed: outcome for seed, outcome in outcomes.items() if outcome.isupper()}
    assert {"both accept", "same errors"} <= set(outcomes.values())
