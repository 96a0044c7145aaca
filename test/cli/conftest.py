"""A small model, its artifact and its input, for tests of the commands."""

import numpy as np
import onnx
import pytest

from devtools.project import corbel
from graphs import Input, op, to_model


@pytest.fixture
def model(tmp_path):
    """x0 [batch, 4] -> [batch, 3]; for [1, 2, 3, 4] it gives [10, 20, 30]."""
    path = tmp_path / "model.onnx"
    weights = np.tile(np.float32([1, 2, 3]), (4, 1))
    onnx.save(to_model([op.Relu(Input("batch", 4) @ weights)])[0], path)
    return path


@pytest.fixture
def artifact(model):
    path = model.with_suffix(".corbel")
    corbel("compile", model, "-o", path)
    return path


@pytest.fixture
def row(tmp_path):
    np.save(tmp_path / "row.npy", np.float32([[1, 2, 3, 4]]))
    return tmp_path / "row.npy"
