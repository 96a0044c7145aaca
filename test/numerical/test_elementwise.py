"""Math functions, arithmetic, broadcasting and casts."""

import math

import numpy as np
import pytest
from onnx import TensorProto

from devtools.compare import Tolerance
from graphs import Input, integers, op

erf = np.vectorize(math.erf)

FUNCTIONS = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Erf": erf,
    "Exp": np.exp,
    "Floor": np.floor,
    "Log": np.log,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
}
MAGNITUDES = [0, 1e-30, 1e-6, 0.5, 2.5, 20, 87, 88.5, 89, 104, 1e4, 1e30, np.inf, np.nan]
EXTREMES = np.concatenate([MAGNITUDES, np.negative(MAGNITUDES), np.linspace(-12, 12, 1001)])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_over_its_whole_range(check, name):
    check(getattr(op, name)(Input.of(EXTREMES)), FUNCTIONS[name], tolerance=Tolerance(1e-5, 1e-6))


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu(check, approximate):
    def gelu(x):
        cubic = np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)
        return x / 2 * (1 + (np.tanh(cubic) if approximate == "tanh" else erf(x / np.sqrt(2))))

    x = Input.of(EXTREMES[np.isfinite(EXTREMES)])
    check(op.Gelu(x, approximate=approximate), gelu, tolerance=Tolerance(1e-5, 5e-6))


def test_clip_keeps_nan(check):
    check(op.Clip(Input.of(EXTREMES), 0.0, 6.0), lambda x: np.clip(x, 0, 6))


@pytest.mark.parametrize("exponent", [2.0, 3.0, 0.5, -1.0, 1.7])
def test_power(check, exponent):
    check(op.Pow(Input.of(np.linspace(-4, 4, 33)), exponent), lambda x: x**exponent)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((67,), ()),
        ((5, 17), (17,)),
        ((5, 17), (5, 1)),
        ((9, 1), (1, 7)),
        ((2, 1, 5, 1, 3), (3, 1, 7, 1)),
        ((0, 9), (9,)),
    ],
    ids=str,
)
def test_broadcasting(check, left, right):
    a, b = Input(*left), Input(*right)
    check((a - b) * a / (b * b + 1.0), lambda a, b: (a - b) * a / (b * b + 1))


def test_chain_at_every_length(check):
    x = Input("n")
    y = op.Where(op.Greater(x, 0.5), op.Tanh(x), op.Max(x * x, op.Exp(x)))
    check(y, n=[*range(19), 63, 64, 65, 100_003])


def test_dynamic_dimension_turns_out_to_be_one(check):
    check(Input("m", 9) + Input("n", 9), np.add, m=[1, 5, 5, 1], n=[5, 1, 5, 1])


def test_diamonds_are_computed_once(check):
    y = Input(5, 13)
    for _ in range(40):
        y = y * 0.5 + op.Tanh(y) * 0.25 + 0.1
    check(y)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_arithmetic(check, dtype):
    a = Input(67, dtype=dtype, values=integers(-1000, 1000))
    b = Input(67, dtype=dtype, values=integers(1, 9))
    check([a * b - a, a / b, op.And(op.Less(a, b), op.Not(op.Equal(a, b)))])


def test_casts(check):
    x = Input.of(np.linspace(-9, 9, 37))
    casts = [op.Cast(x, to=to) for to in (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)]
    check([*casts, *(op.Cast(y, to=TensorProto.FLOAT) for y in casts)])
