"""64 greedy tokens are those of transformers itself. It is large, so this needs --full."""

import json
import subprocess
from pathlib import Path

import pytest

from benchmark.language.engines import SMOLLM
from benchmark.models import export_environment
from decoders import DRIVERS, FAMILIES, compile_for, folder_of, generate, harness_of, prompts_of
from devtools.project import corbel

STEPS = 64
(PROMPT,) = prompts_of(12)

SCALINGS = {
    "linear": {"rope_type": "linear", "factor": 3.0},
    "yarn": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 100},
}


@pytest.fixture(scope="module")
def answers(request, tmp_path_factory):
    """By name, a model's folder and its tokens."""
    if not request.config.getoption("--full"):
        pytest.skip("transformers is installed only with --full")
    folders = {name: folder_of(name, tmp_path_factory.mktemp(name)) for name in FAMILIES}
    for name, scaling in SCALINGS.items():
        folders[name] = folder_of("qwen3", tmp_path_factory.mktemp(name), rope_scaling=scaling)
    for name in SMOLLM, "distilbert/distilgpt2":
        folders[name] = Path(corbel("download", name).strip())
    script = Path(__file__).with_name("transformers_tokens.py")
    command = [export_environment() / "bin/python", "-P", script, str(STEPS), json.dumps(PROMPT)]
    tokens = json.loads(subprocess.check_output([*command, *folders.values()]))
    return {name: (folder, tokens[str(folder)]) for name, folder in folders.items()}


@pytest.mark.parametrize("name", [SMOLLM, "distilbert/distilgpt2", *SCALINGS])
def test_on_the_cpu(answers, name, tmp_path):
    folder, expected = answers[name]
    corbel("compile", folder if name in SCALINGS else name, "-o", tmp_path / "m")
    flags = f"--tokens={','.join(map(str, PROMPT))}", f"--max-tokens={STEPS}", "--ignore-end"
    assert json.loads(corbel("generate", tmp_path / "m", "--json", *flags))["tokens"] == expected


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("target", DRIVERS)
def test_on_every_driver(answers, target, family, devices, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", " ".join(["pthread"] * devices))
    harness = harness_of(target, tmp_path, devices)
    folder, expected = answers[family]
    compile_for(harness, folder, f"--tensor-parallel={devices}")
    assert generate(harness, [PROMPT], STEPS)[0][0] == expected
