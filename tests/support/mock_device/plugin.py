"""The pytest plugin: where there is no GPU, tests marked `gpu` run on the mock device."""

import math
import random
from collections import defaultdict
from contextlib import nullcontext

import pytest

import warptypes as wt

from .. import mock_device

SHARE, MOST = 0.1, 4  # of each test function's cases


def pytest_addoption(parser):
    group = parser.getgroup("mock device")
    group.addoption("--mock-all", action="store_true", help="run every `gpu` test, not a share")
    group.addoption("--mock-seed", default="0", help="chooses the share of the `gpu` tests")
    group.addoption("--mock-arch", default="sm_90", help="the architecture of devices 0 and 1")


def pytest_configure(config):
    if mock_device.available():
        mock_device.install(config.option.mock_arch)


def pytest_collection_modifyitems(config, items):
    if config.option.mock_all or not mock_device.installed():
        return
    by_function, left_out = defaultdict(list), set()
    for item in items:
        if item.get_closest_marker("gpu"):
            by_function[item.nodeid.partition("[")[0]].append(item)
    for name, cases in by_function.items():
        random.Random(config.option.mock_seed + name).shuffle(cases)
        left_out.update(cases[min(math.ceil(SHARE * len(cases)), MOST) :])
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(autouse=True)
def _device_for_gpu_tests(request):
    if request.node.get_closest_marker("gpu"):
        request.getfixturevalue("cupy")


@pytest.fixture
def mock():
    """For a test about the mock device's own records. It always runs, but not beside a real GPU."""
    if not mock_device.installed():
        pytest.skip("needs the mock device")
    with mock_device.plugged_in():
        yield mock_device


@pytest.fixture
def cupy():
    """CuPy on the real GPU if there is one, and else on the mock device."""
    if not mock_device.installed() and not wt.gpu_available():
        pytest.skip("needs a GPU, or CuPy 14.3 and g++ for the mock device")
    with mock_device.plugged_in() if mock_device.installed() else nullcontext():
        yield pytest.importorskip("cupy")
