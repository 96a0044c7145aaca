"""A cache for each test, and small models."""

import onnx
import pytest

DENSE = """
dense (float[batch, 4] x, float[batch, 1] scale) => (float[batch, 3] y, float total)
<float[4, 3] w = {1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3}> {
  product = MatMul(x, w)
  y = Mul(product, scale)
  total = ReduceSum<keepdims = 0>(y)
}"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CORBEL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "models"


@pytest.fixture
def write_model(tmp_path):
    def write(graph, name="model.onnx", header="", **options):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]{header}> {graph}')
        onnx.save(model, tmp_path / name, **options)
        return tmp_path / name

    return write


@pytest.fixture
def dense(write_model):
    """For x = [1, 2, 3, 4] and a scale of 1, y is [10, 20, 30] and the total is 60."""
    return write_model(DENSE, header=', producer_name: "me", metadata_props: ["key": "value"]')
