"""Models to serve, and an environment for what only the full tests use."""

import subprocess
from pathlib import Path

import onnx
import pytest

from decoders import folder_of, write_tokenizer
from devtools.project import BUILD, ROOT, corbel

LOOKUP = """
<ir_version: 10, opset_import: ["": 21]>
lookup (float[batch, 2] x, int64[batch] row) => (float[batch, 2] y, bool[batch, 2] positive)
<float[3, 2] table = {10, 20, 30, 40, 50, 60}, float zero = {0}> {
  chosen = Gather(table, row)
  y = Add(x, chosen)
  positive = Greater(x, zero)
}"""


@pytest.fixture(scope="session")
def compile_graph(tmp_path_factory):
    def compile_text(text):
        model = onnx.parser.parse_model(text)
        path = tmp_path_factory.mktemp("served") / model.graph.name
        onnx.save(model, path.with_suffix(".onnx"))
        corbel("compile", path.with_suffix(".onnx"), "-o", path.with_suffix(".corbel"))
        return path.with_suffix(".corbel")

    return compile_text


@pytest.fixture(scope="session")
def lookup(compile_graph):
    """y is x and a row of a table of three."""
    return compile_graph(LOOKUP)


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    """A language model that takes minutes to reach its maximum length."""
    folder = folder_of("llama", tmp_path_factory.mktemp("endless"), max_position_embeddings=100_000)
    corbel("compile", write_tokenizer(folder), "-o", folder / "m.corbel", "--max-seq-len=100000")
    return folder / "m.corbel"


@pytest.fixture(scope="session")
def full_python(request):
    if not request.config.getoption("--full"):
        pytest.skip("Ray and Playwright are installed only with --full")
    environment, pins = BUILD / "serving-environment", Path(__file__).with_name("full.txt")
    subprocess.check_call([ROOT / "tools/devtools/environment.sh", environment, pins])
    return environment / "bin/python"
