"""Runs each numerical test in each configuration of the compiler, or in a fixed sample of them."""

import zlib

import pytest

import graphs
from harness import CONFIGURATIONS, Harness

# Without --full, a configuration other than the first gets one test in this many.
SAMPLING_PERIOD = 6


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every test in every configuration")


def pytest_collection_modifyitems(config, items):
    def is_sampled(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("harness", CONFIGURATIONS[0]) is CONFIGURATIONS[0]:
            return True
        # By name, so that adding a test does not change which of the others run.
        return zlib.crc32(item.name.encode()) % SAMPLING_PERIOD == 0

    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if not is_sampled(item)])
        items[:] = filter(is_sampled, items)


@pytest.fixture(params=CONFIGURATIONS, ids=lambda configuration: configuration.name)
def harness(request, tmp_path):
    if obstacle := request.param.obstacle():
        pytest.skip(obstacle)
    return Harness(request.param, tmp_path)


@pytest.fixture
def check(harness):
    return harness.check


@pytest.fixture(autouse=True)
def _seed(request):
    graphs.reseed(request.node.name)
