"""A browser uses the chat page, and Ray Serve runs replicas."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from devtools.project import BUILD
from devtools.server import serving

HERE = Path(__file__).parent


def test_the_page_in_a_browser(full_python, chat, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("there is no chromium")
    with serving(chat, "--ui") as server:
        subprocess.check_call(
            [full_python, HERE / "drive_page.py", browser, server.url, tmp_path / "page.png"]
        )


def test_replicas_on_two_nodes(full_python, chat):
    # Ray listens on every address, so it gets a network of its own.
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*isolated, "true"]).returncode != 0:
        pytest.skip("this user may not make namespaces")
    variables = os.environ | {"PYTHONPATH": str(BUILD / "python"), "RAY_USAGE_STATS_ENABLED": "0"}
    subprocess.check_call(
        [*isolated, full_python, "-P", HERE / "two_nodes.py", chat], env=variables
    )
