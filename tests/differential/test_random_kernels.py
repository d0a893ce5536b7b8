import random
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import fuzz, random_memory
from support.host import assert_same_bits
from support.random_kernels import I32, Writer, arguments_for
from support.texts import module_from

SEEDS = st.integers(0, 2**32)


@settings(max_examples=2, phases=[Phase.generate])
@given(SEEDS)
def test_back_ends_agree_and_no_lane_is_missing(first):
    counts = fuzz.check(range(first, first + 18))
    assert counts["collectives_run"] > 0 and counts["lines_refused"] > 0


def test_back_ends_agree_on_vectors_in_any_layout():
    assert random_memory.check(range(6))["kernels"] == 6


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(1090, 1120))
def test_a_gpu_agrees_on_vectors_in_any_layout(seed):
    assert random_memory.check_on_gpu([seed])["kernels"] == 1


@settings(max_examples=80)
@given(SEEDS)
def test_control_flow_means_what_it_does_in_python(seed):
    text = Writer(random.Random(seed), plain=True).text()
    got, want = arguments_for([I32], 32, seed), arguments_for([I32], 32, seed)
    module_from(text)["k"][1, 32](*got)
    plain = SimpleNamespace(kernel=lambda f: f, device=lambda f: f, range=range)
    function = module_from(text, wt=plain, PerLane=np.int32)["k"]
    with np.errstate(all="ignore"):
        for thread in np.arange(32, dtype=I32):
            function(SimpleNamespace(grid=SimpleNamespace(thread=thread)), *want)
    for a, b in zip(got, want, strict=True):
        assert_same_bits(a, b, text)
