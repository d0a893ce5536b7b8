"""The Dask example, on a cluster of worker processes on loopback."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from support import checkers

from warptypes import routines

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_histogram.py"

distributed = pytest.importorskip("dask.distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options) as client:
        yield client


@pytest.mark.parametrize("size", (0, 100_003))
def test_counts_a_file_block_by_block(client, tmp_path, size):
    example = runpy.run_path(str(EXAMPLE))
    data = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    data.tofile(tmp_path / "data")
    counts = example["count_file"](tmp_path / "data", block_bytes=30_000)
    assert counts.dtype == np.uint64
    np.testing.assert_array_equal(counts, np.bincount(data, minlength=256))


def test_a_routine_and_its_error_travel(client):
    assert client.submit(routines.reduce, np.arange(100), "max").result() == 99
    with pytest.raises(routines.RoutineError, match="no minimum"):
        client.submit(routines.reduce, np.arange(0), "min").result()


@pytest.mark.slow
def test_the_example_type_checks(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(EXAMPLE.parents[1] / "stubs"))
    assert checkers.run(tmp_path, EXAMPLE) == []
