"""Random operators, by their distributions. Every bound is more than five standard errors wide."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from devtools.libcorbel import CorbelSession
from graphs import Input, op, to_model
from harness import CONFIGURATIONS, Harness

COUNT = 200_000


def draw(harness, outputs, **sizes):
    model, inputs = to_model(outputs)
    harness.compile(model)
    return harness.run({name: x.sample(sizes) for name, x in inputs.items()})


def assert_uniform(samples):
    """Kolmogorov and Smirnov's test, which a uniform sample fails once in a hundred million."""
    ordered = np.sort(samples.astype(np.float64), axis=None)
    distance = np.abs(ordered - (np.arange(ordered.size) + 0.5) / ordered.size).max()
    assert distance < 3.1 / math.sqrt(ordered.size)


def assert_uncorrelated(a, b):
    assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 6 / math.sqrt(a.size)


def assert_frequency(hits, probability):
    assert abs(hits.mean() - probability) <= 6 * math.sqrt(
        probability * (1 - probability) / hits.size
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform(harness, dtype):
    x = Input("n", 4, dtype=dtype)
    outputs = [op.RandomUniformLike(x), op.RandomUniformLike(x, low=-3.0, high=5.0)]
    unit, scaled = draw(harness, outputs, n=COUNT // 4)
    assert unit.dtype == dtype
    assert unit.shape == (COUNT // 4, 4)
    assert unit.min() >= 0
    assert unit.max() < 1
    assert_uniform(unit)
    assert_uniform((scaled.astype(np.float64) + 3) / 8)
    assert_uncorrelated(unit, scaled)
    assert_uncorrelated(unit[1:], unit[:-1])
    assert_uncorrelated(unit[:, 1:], unit[:, :-1])


def test_normal(harness):
    standard, shifted, uniform = draw(
        harness,
        [
            op.RandomNormalLike(Input("n", dtype=np.int32), dtype=TensorProto.FLOAT, seed=1.0),
            op.RandomNormal(shape=[COUNT], mean=2.0, scale=3.0, seed=1.0),
            op.RandomUniform(shape=[COUNT], seed=1.0),
        ],
        n=COUNT,
    )
    cumulative = np.vectorize(lambda z: (1 + math.erf(z / math.sqrt(2))) / 2)
    assert_uniform(cumulative(standard))
    assert_uniform(cumulative((shifted - 2) / 3))
    assert_frequency(np.abs(standard) > 3, 0.0027)
    assert_uncorrelated(standard, shifted)
    assert_uncorrelated(np.abs(standard), uniform)


def test_bernoulli(harness):
    chances = np.array([0, 0.01, 0.3, 0.9, 1])
    (hits,) = draw(
        harness, [op.Bernoulli(Input.of(np.tile(chances, (COUNT // 5, 1))), dtype=TensorProto.BOOL)]
    )
    assert hits.dtype == bool
    for column, chance in zip(hits.T, chances, strict=True):
        assert_frequency(column, chance)


def test_multinomial(harness):
    chances = np.array([[0.1, 0.2, 0, 0.7, 0], [0, 0.25, 0.25, 0.25, 0.25]])
    with np.errstate(divide="ignore"):
        logits = np.log(chances) + np.array([[100], [-100]])
    (samples,) = draw(harness, [op.Multinomial(Input.of(logits), sample_size=COUNT // 4)])
    assert samples.dtype == np.int32
    assert samples.shape == (2, COUNT // 4)
    for (row, outcome), chance in np.ndenumerate(chances):
        assert_frequency(samples[row] == outcome, chance)


@pytest.mark.parametrize("is_training", [False, True])
def test_dropout(harness, is_training):
    x = np.arange(1.0, COUNT + 1)
    outputs = op.Dropout(Input.of(x), Input.of(0.2), Input.of(is_training, bool), results=2)
    y, mask = draw(harness, outputs)
    assert_frequency(mask, 0.8 if is_training else 1)
    np.testing.assert_allclose(y, x * mask / (0.8 if is_training else 1), rtol=1e-6)


def test_seed_decides_the_values(harness):
    first, again, other = (
        draw(harness, [op.RandomUniform(shape=[COUNT], seed=seed)])[0] for seed in (1.0, 1.0, 2.0)
    )
    np.testing.assert_array_equal(first, again)
    assert_uncorrelated(first, other)


def test_without_a_seed_each_process_differs(harness):
    (first,) = draw(harness, [op.RandomUniform(shape=[COUNT])])
    assert_uncorrelated(first, harness.run({})[0])


@pytest.mark.parametrize("attributes", ["", ", seed = 3.0"])
def test_each_iteration_differs(harness, attributes):
    graph = f"""
    <ir_version: 10, opset_import: ["" : 20]>
    g (int64 n) => (float[?, {COUNT}] y) {{
      y = Loop(n, "") <body = b (int64 i, bool go) => (bool on, float[{COUNT}] r) {{
        on = Identity(go)
        r = RandomUniform <shape = [{COUNT}]{attributes}> ()
      }}>
    }}"""
    harness.compile(onnx.parser.parse_model(graph))
    ((first, second),) = harness.run({"n": np.array(2)})
    assert_uncorrelated(first, second)


def test_each_run_of_a_session_differs(tmp_path):
    harness = Harness(CONFIGURATIONS[0], tmp_path)
    harness.compile(to_model([op.RandomUniform(shape=[COUNT], seed=1.0)])[0])
    session = CorbelSession(harness.artifact, threads=1)
    session.run()
    first = session.outputs()[0].copy()
    session.run()
    assert_uncorrelated(first, session.outputs()[0])
