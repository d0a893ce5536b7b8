import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from warptypes._backends.sim import simulator
from warptypes._ir.verify import verify
from warptypes._passes import pipeline

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.mock_device.plugin"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pipeline.inspectors.append(verify)
# Many tests start Python, and each would otherwise compile warptypes anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_finish():
    """Spare the garbage collector the tests' own tables, and the libraries that they import."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["WARPTYPES_CACHE_DIR"] = str(tmp_path_factory.mktemp("cubins"))


@pytest.fixture(params=(32, 64))
def width(request):
    return request.param


@pytest.fixture
def several_chunks(monkeypatch):
    """A launch of over 2**15 threads spans chunks, however the simulator is tuned."""
    monkeypatch.setattr(simulator, "CHUNK_THREADS", 2**15)
