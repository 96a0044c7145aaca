"""Runs the examples of the manual.

A fenced block with a title is a file. Those of `python` and `sh` run, and the lines of a `text`
block must be in the output of what ran last. Indented blocks are only for reading.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from devtools.project import BUILD, ROOT

BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# PyTorch comes with 5 GB of GPU libraries.


def run_page(name, folder, python=sys.executable, **environment):
    environment = {
        **os.environ,
        "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
        **environment,
    }
    blocks, output = BLOCK.findall((ROOT / "docs" / name).read_text()), None
    for (language, title), group in itertools.groupby(blocks, lambda block: block[:2]):
        text = "".join(block[2] for block in group)
        if title:
            (folder / title).parent.mkdir(exist_ok=True)
            (folder / title).write_text(text)
        elif language == "text":
            for line in text.splitlines():
                assert line in output
        else:
            if language == "python":
                # A page's Python is one program, so each part runs after those before it.
                with (folder / "example.py").open("a") as script:
                    script.write(text)
            command = [python, "example.py"] if language == "python" else ["bash", "-ec", text]
            result = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            assert result.returncode == 0, f"{text}\n{result.stdout}{result.stderr}"
            output = result.stdout
    assert output is not None


@pytest.fixture
def folder(tmp_path):
    try:
        model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"cannot download MiniLM: {error}")
    shutil.copyfile(model, tmp_path / "model.onnx")
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("page", ["getting-started.md", "python.md"])
def test_page(folder, page):
    run_page(page, folder)


def test_embedding_in_an_installation_that_was_moved(folder):
    subprocess.check_output(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    prefix = (folder / "first").rename(folder / "moved")
    run_page(
        "embedding.md",
        folder,
        PATH=f"{prefix / 'bin'}:{os.environ['PATH']}",
        CMAKE_PREFIX_PATH=str(prefix),
        PKG_CONFIG_PATH=str(next(prefix.glob("**/pkgconfig"))),
    )


def test_frameworks(framework_python, tmp_path):
    run_page("frameworks.md", tmp_path, framework_python, KERAS_HOME=str(tmp_path))
    checks = [framework_python, Path(__file__).with_name("torch_backend_checks.py")]
    subprocess.check_call(checks, env={**os.environ, "PYTHONPATH": str(BUILD / "python")})
