"""Programs that others wrote for ONNX Runtime give the same results with the import swapped."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmark.models import PIPER, PIPER_VOICE, download
from devtools.project import BUILD, ROOT

PRELUDE = """
import json, sys, {0}
sys.modules["onnxruntime"] = {0}
"""
MAGIKA = """
from pathlib import Path
import magika
results = magika.Magika().identify_paths([Path(name) for name in sys.argv[1:]])
print(json.dumps([(result.output.label, result.score) for result in results]))
"""
SPEECH = """
import piper
voice = piper.PiperVoice.load(sys.argv[1])
assert type(voice.session).__module__.startswith(sys.modules["onnxruntime"].__name__)
noiseless = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
chunks = voice.synthesize("A corbel bears a weight. It juts out from the wall!", noiseless)
print(json.dumps([chunk.audio_float_array.tolist() for chunk in chunks]))
"""


@pytest.fixture
def in_both(request):
    if not request.config.getoption("--full"):
        pytest.skip("Piper and Magika are installed only with --full")
    environment, pins = BUILD / "program-environment", Path(__file__).with_name("programs.txt")
    subprocess.check_call([ROOT / "tools/devtools/environment.sh", environment, pins])

    def run(engine, program, arguments):
        command = [environment / "bin/python", "-c", PRELUDE.format(engine) + program, *arguments]
        variables = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
        return json.loads(subprocess.check_output(command, env=variables))

    return lambda program, *arguments: (
        run(engine, program, arguments) for engine in ("corbel", "onnxruntime")
    )


def test_magika(in_both):
    files = [*sorted((ROOT / "tools").glob("*/*.*"))[::4], BUILD / "bin/corbel", ROOT / "README.md"]
    ours, theirs = in_both(MAGIKA, *files)
    assert [label for label, _ in ours] == [label for label, _ in theirs]
    assert len({label for label, _ in ours}) >= 4
    np.testing.assert_allclose([x for _, x in ours], [x for _, x in theirs], rtol=1e-3, atol=1e-4)


def test_piper(in_both):
    download(PIPER, f"{PIPER_VOICE}.json")
    ours, theirs = in_both(SPEECH, download(PIPER, PIPER_VOICE))
    assert len(ours) == 2
    for pair in zip(ours, theirs, strict=True):
        # Piper scales each sentence to a peak of 1.
        np.testing.assert_allclose(*pair, atol=1e-3)
