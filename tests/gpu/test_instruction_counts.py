"""Common idioms stay within their targets, which benchmarks/instructions.py sets beside CUDA's."""

import pytest
from support import sass
from support.idioms import IDIOMS


@pytest.mark.parametrize("name", IDIOMS)
def test_within_the_target(name):
    pytest.importorskip("cuda.pathfinder")
    assert len(sass.instructions(IDIOMS[name].cubin())) <= IDIOMS[name].most


def test_a_load_is_in_flight_until_it_is_read():
    lines = ["LDG.E.128 R4, [R2]", "LDG.E.64 R8, [R2]", "@P0 LDG.E R10, [R2]", "FADD R0, R7, R1"]
    assert sass.bytes_in_flight(lines) == 24
    assert sass.bytes_in_flight([*lines, "LDG.E.128 R12, [R2]", "LDG.E.U8 R16, [R2]"]) == 25
