"""What version 0.1 pickled still loads, whole."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from corpus import stored


@pytest.fixture(scope="module")
def old():
    return pickle.loads((Path(__file__).parent / "data" / "objects-0.1.pickle").read_bytes())


def test_ids_and_values(old):
    new = stored.objects()
    assert old["ids"] == new["ids"]
    assert all(a.equals(b) for a, b in zip(old["values"], new["values"], strict=True))


def test_a_report(old):
    report = old["report"]
    assert [(fault.code, fault.count) for fault in report.faults] == [("out-of-bounds", 24)]
    assert report.lines[-1].global_requests == 1
    assert "out of bounds: 0 loads, 24 stores" in str(report)
    assert "out-of-bounds" in report._repr_html_()


def test_a_trace(old):
    assert "shuffle_xor" in str(old["trace"])
    assert "shuffle_xor" in old["trace"].svg()


def test_a_launch_and_a_helper(old):
    x = np.zeros(64, np.int32)
    old["launch"](x)
    np.testing.assert_array_equal(x, np.arange(64) ^ 1)
    assert old["helper"] is stored.double
