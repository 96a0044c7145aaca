"""Choosing elements by their values: TopK, NonZero, Compress and Unique."""

import numpy as np
import pytest

from graphs import Input, integers, normal, op, weight


def tied(shape):
    """Few different values, among them those that are hard to order."""
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1, 1, 2.5])
    return np.where(normal(shape) > 1.5, values[integers(0, 10)(shape)], np.round(normal(shape)))


def top(x, k, axis=-1, largest=1):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    return [np.take_along_axis(x, order, axis), order]


@pytest.mark.parametrize(
    ("n", "k"),
    [(1, 1), (8, 2), (61, 1), (61, 61), (129, 8), (129, 65), (777, 777), (5003, 50), (9001, 300)],
)
def test_top_k(check, n, k):
    x, y = Input("rows", n, values=tied), Input("rows", n)
    outputs = [*op.TopK(x, [k], results=2), *op.TopK(y, [k], largest=0, results=2)]
    check(outputs, lambda x, y: top(x, k) + top(y, k, largest=0), rows=[1, 5, 0])


@pytest.mark.parametrize("k", [3, 70])
def test_top_k_of_any_length(check, k):
    x = Input(2, "n", values=tied)
    check(op.TopK(x, [k], results=2), lambda x: top(x, k), n=[k, k + 1, 200, 4099])


@pytest.mark.parametrize("axis", [0, 1])
def test_top_k_axes(check, axis):
    check(
        op.TopK(Input(7, 9, 5, values=tied), [3], axis=axis, results=2), lambda x: top(x, 3, axis)
    )


def test_k_from_data(check):
    x = Input(3, "n", values=tied)
    k = op.ReduceSum(Input("k", dtype=np.int64, values=np.ones))
    check(
        op.TopK(x, k, results=2),
        lambda x, k: top(x, len(k)),
        n=[1, 9, 9, 17, 1000, 1000, 0],
        k=[1, 0, 9, 16, 33, 999, 0],
    )


def test_whole_rows_of_any_length(check):
    x = Input(2, "n", values=tied)
    outputs = op.TopK(x, op.Shape(x, start=1), largest=0, results=2)
    check(outputs, lambda x: top(x, x.shape[1], largest=0), n=[1, 7, 8, 9, 16, 17, 64, 300, 4097])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_of_integers(check, dtype, largest):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.array([low, low + 1, 0, 1, high // 2, high // 2 + 1, high - 1, high], dtype)
    x = Input(3, 41, dtype=dtype, values=lambda shape: values[integers(0, 8)(shape)])
    check(op.TopK(x, [19], largest=largest, results=2), lambda x: top(x, 19, largest=largest))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_top_k_of_other_floats(check, dtype):
    x = Input(2, 1500, dtype=dtype, values=lambda shape: tied(shape) + 1e-12 * normal(shape))
    check(op.TopK(x, [60], results=2)[1], lambda x: top(x, 60)[1])


def test_top_k_of_constants(check):
    w = weight(3, 100)
    check([Input(3, k) + op.TopK(w, [k], results=2)[0] for k in (5, 80)])


def test_non_zero(check):
    x = Input("a", 3, "b", values=tied)
    check(op.NonZero(x), lambda x: np.array(x.nonzero()), a=[1, 0, 2, 9], b=[1, 4, 37, 300])


@pytest.mark.parametrize("value", [0, 1])
def test_non_zero_of_a_uniform_tensor(check, value):
    x = Input(2, "n", dtype=np.bool_, values=lambda shape: np.full(shape, value))
    filled = op.Expand(value, op.Shape(x))
    check([op.NonZero(x), op.NonZero(filled)], lambda x: [np.array(x.nonzero())] * 2, n=[0, 19])


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_compress(check, axis):
    x, keep = Input(35, 35), Input("n", dtype=np.bool_, values=integers(0, 2))
    y = op.Compress(x, keep, axis=axis)
    check(op.Relu(y), lambda x, keep: np.maximum(x.compress(keep, axis), 0), n=[0, 1, 20, 35])


def unique(x, axis=None, in_order=True):
    _, firsts, inverse, counts = np.unique(x, True, True, True, axis=axis)
    order = np.arange(len(firsts)) if in_order else np.argsort(firsts)
    return [
        x.take(firsts[order], axis),
        firsts[order],
        np.argsort(order)[inverse.ravel()],
        counts[order],
    ]


@pytest.mark.parametrize("in_order", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_unique(check, dtype, in_order):
    values = tied if dtype is np.float32 else lambda shape: integers(-9, 9)(shape) * (2**31 + 1)
    outputs = op.Unique(Input("n", 3, dtype=dtype, values=values), sorted=in_order, results=4)
    check(outputs, lambda x: unique(x, None, in_order), n=[0, 1, 6, 400])


@pytest.mark.parametrize("axis", [0, -1])
def test_unique_slices(check, axis):
    x = Input("a", 2, "b", values=integers(-1, 1))
    outputs = op.Unique(x, axis=axis, sorted=-axis, results=4)
    check(outputs, lambda x: unique(x, axis, axis != 0), a=[1, 40, 2], b=[1, 2, 40])


@pytest.mark.parametrize("keep", [[0, 1, 1, 0, 1], [0, 0, 1], [0]], ids=len)
def test_compress_by_a_constant(check, keep):
    check(op.Compress(Input("n", 5), np.array(keep, bool), axis=1), n=[2])


def test_strings(check):
    words = np.array(["pear", "", "apple", "app", "Zebra"], object)
    x = Input("n", dtype=object, values=lambda shape: words[integers(0, 5)(shape)])
    check(
        [*op.Unique(x, results=4), op.NonZero(x)],
        lambda x: [*unique(x), np.array(x.nonzero())],
        n=[1, 30],
    )
