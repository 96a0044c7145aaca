"""A full disk, a kill and a lack of memory lose nothing."""

import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import corbel as package
from devtools.project import CORBEL, TIMEOUT_SECONDS, corbel
from graphs import Input, to_model, weight


@pytest.fixture
def large(tmp_path):
    """With 64 MiB of weights."""
    x = Input("batch", 2048)
    for _ in range(4):
        x = x @ weight(2048, 2048)
    onnx.save(to_model([x])[0], tmp_path / "large.onnx")
    return tmp_path / "large.onnx"


def test_a_full_disk(large, artifact, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("this user may not make namespaces")
    script = """
        mkdir disk && mount -t tmpfs -o size=1m none disk && cp "$2" disk/m
        "$0" compile "$1" -o disk/m
        echo $? $(ls -A disk) && cmp "$2" disk/m"""
    command = ["unshare", "-rm", "sh", "-c", script, CORBEL, large, artifact]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout == "1 m\n"
    assert "No space left" in result.stderr


def is_writing(process, folder):
    try:
        files = list(Path(f"/proc/{process.pid}/fd").iterdir())
        return any(x.readlink().parent == folder and x.stat().st_size > 1 << 20 for x in files)
    except FileNotFoundError:
        return False


def test_a_kill_while_writing(large, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (folder / "m").write_text("old")
    with subprocess.Popen([CORBEL, "compile", large, "-o", folder / "m"]) as process:
        while not is_writing(process, folder):
            assert process.poll() is None
        process.kill()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGKILL
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"m": "old"}


@pytest.mark.unsanitized("a limit on address space")
def test_a_run_that_needs_more_memory_than_there_is(artifact, refusal):
    assert "memory" in refusal(
        "bench", artifact, "--dim=batch=2000000000", launcher=["prlimit", "--as=2000000000"]
    )


def test_an_artifact_is_replaced_while_in_use(artifact, large):
    model = package.load(artifact)
    corbel("compile", large, "-o", artifact)
    assert model(np.float32([[1, 2, 3, 4]])).tolist() == [[10, 20, 30]]
    assert package.load(artifact).inputs[0].shape == ("batch", 2048)
