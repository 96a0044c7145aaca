"""Runs each numerical test in each configuration of the compiler, or in a fixed sample of them."""

import shutil
import zlib

import pytest

import graphs
from benchmark.models import export_environment
from decoders import folder_of, write_tokenizer
from devtools.project import BUILD, IS_SANITIZED, CorbelError, corbel
from harness import CONFIGURATIONS, Harness

FRAMEWORK_BYTES = 15e9


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every test in every configuration")
    parser.addoption(
        "--configuration",
        action="append",
        choices=[configuration.name for configuration in CONFIGURATIONS],
        help="run all the tests of this configuration, and no others",
    )


def pytest_collection_modifyitems(config, items):
    def is_chosen(item):
        configuration = item.callspec.params.get("harness") if hasattr(item, "callspec") else None
        if names := config.getoption("--configuration"):
            return configuration is not None and configuration.name in names
        if configuration is None or config.getoption("--full"):
            return True
        # By name, so that adding a test does not change which of the others run.
        return zlib.crc32(item.name.encode()) % configuration.sampling_period == 0

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)


def pytest_runtest_setup(item):
    if IS_SANITIZED and (mark := item.get_closest_marker("unsanitized")):
        pytest.skip(f"AddressSanitizer does not work with {mark.args[0]}")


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


@pytest.fixture
def refusal(tmp_path):
    """Runs a command that must fail, and returns its message without the test's folder."""

    def run(*arguments, status=1, **options):
        with pytest.raises(CorbelError) as failure:
            corbel(*arguments, **options)
        assert failure.value.status == status, failure.value
        return failure.value.stderr.replace(str(tmp_path), "")

    return run


@pytest.fixture(scope="session")
def chat_folder(tmp_path_factory):
    return write_tokenizer(folder_of("llama", tmp_path_factory.mktemp("chat"), eos_token_id=257))


@pytest.fixture(scope="session")
def chat(chat_folder):
    """A small chat model's artifact."""
    path = chat_folder.parent / "chat.corbel"
    corbel("compile", chat_folder, "-o", path)
    return path


@pytest.fixture(scope="session")
def framework_python():
    """An interpreter that has PyTorch and Keras."""
    is_installed = (BUILD / "export-environment").exists()
    if not is_installed and shutil.disk_usage(BUILD).free < FRAMEWORK_BYTES:
        pytest.skip("there is no room on the disk for PyTorch")
    return export_environment() / "bin" / "python"
