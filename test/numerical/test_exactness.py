"""What ONNX computes exactly stays exact where a rounding or a comparison would show an ulp."""

import numpy as np
import pytest

from graphs import Input, op

# The first whole number whose reciprocal, times itself, is less than 1 in float32.
MULTIPLES = [41, 82, 123, 40]


@pytest.mark.parametrize(
    ("shape", "mean"),
    [
        ("2, 1, 41", "ReduceMean<axes = [2]>"),
        ("2, 1, n", "GlobalAveragePool"),
        ("2, 1, 41", "AveragePool<kernel_shape = [41], pads = [1, 0]>"),
    ],
)
def test_the_mean_of_equal_numbers(harness, shape, mean):
    graph = f"g (float[{shape}] x) => (int64[2, 1, k] y) {{ m = {mean}(x)  y = Cast<to = 7>(m) }}"
    harness.check_text(graph, [np.repeat([[[1]], [[2]]], 41, axis=2)], opset=17)


@pytest.mark.parametrize(
    "body",
    [
        "q = Div(x, c)  t = GreaterOrEqual(q, one)  y = Cast<to = 1>(t)",
        "q = Div(x, c)  t = Less(q, one)  y = Where(t, x, one)",
        "q = Div(x, c)  y = If(b) <then_branch = s () => (float[4] r) { r = Floor(q) }, ELSE>",
        "q = If(b) <then_branch = s () => (float[4] r) { r = Div(x, c) }, ELSE>  y = Floor(q)",
    ],
    ids=["compared", "choosing", "into a branch", "out of a branch"],
)
def test_a_quotient(harness, body):
    body = body.replace("ELSE", "else_branch = e () => (float[4] z) { z = Neg(x) }")
    signature = "g (float[4] x, bool b) => (float[4] y) <float c = {41}, float one = {1}>"
    harness.check_text(f"{signature} {{ {body} }}", [MULTIPLES, True])


def test_ties_between_minifloats(harness):
    graph = """g (float[4] x) => (float[4] y) <float c = {41}, float zero = {0}> {
      z = Cast<to = 17>(zero)
      q = QuantizeLinear(x, c, z)
      y = DequantizeLinear(q, c, z)
    }"""
    ties, evens = [1.1875, 1.4375, 1.6875, 1.9375], [1.25, 1.5, 1.75, 2]
    harness.check_text(graph, [np.multiply(ties, 41)], oracle=lambda x: np.multiply(evens, 41))


def test_dilating_a_mask(check):
    mask = op.Cast(op.Greater(Input(1, 1, 32, 32), np.float32(1.4)), to=1)
    weights = np.ones((32, 32, 3, 3), np.float32)
    sums = op.Conv(op.Expand(mask, [1, 32, 32, 32]), weights, pads=[1] * 4)
    check(op.Greater(sums, np.float32(0)))


def test_an_exponent_of_two_that_is_known_late_gives_the_rounded_square(check):
    x = Input(2000)
    check(op.Equal(op.Pow(x, Input.of(2)), x * x), lambda x, _: np.ones(2000, bool))
