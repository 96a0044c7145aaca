"""Axes, bounds, pads and shapes that are given at run time. Each graph is compiled once."""

import numpy as np
import pytest

from devtools.project import CorbelError
from graphs import normal
from harness import feeds_for

OPEN = 2**63 - 1


def refuses(harness, model, values, message):
    with pytest.raises(CorbelError, match=message):
        harness.run(feeds_for(model, values))


def test_slice(harness):
    graph = """
    g (float[n, 5, 7] x, int64[2] starts, int64[2] ends, int64[2] axes, int64[2] steps)
        => (float[] y) {
      y = Slice(x, starts, ends, axes, steps)
    }"""
    x = normal((4, 5, 7))
    model = harness.check_text(
        graph,
        (x, [1, -3], [OPEN, 100], [0, -1], [2, 1]),
        (x, [OPEN, -1], [-OPEN - 1, 1], [2, 1], [-3, -1]),
        (x, [3, -100], [1, 2], [1, 0], [1, OPEN]),
        (x[:0], [0, 0], [1, 1], [0, 1], [1, 1]),
    )
    refuses(harness, model, (x, [0, 0], [1, 1], [0, 3], [1, 1]), "axis is out of range")
    refuses(harness, model, (x, [0, 0], [1, 1], [0, 1], [1, 0]), "step is 0")


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(harness, mode):
    graph = f"""
    g (float[3, n, 4] x, int64[4] pads, float fill, int64[2] axes) => (float[] y) {{
      y = Pad <mode = "{mode}"> (x, pads, fill, axes)
    }}"""
    x = normal((3, 19, 4))
    model = harness.check_text(graph, (x, [1, 2, 0, 3], 7, [0, -1]), (x, [2, 0, 1, 17], 7, [2, 1]))
    refuses(harness, model, (x, [-2, 0, -2, 0], 7, [0, 1]), "crop more")


@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("name", ["ReduceMean", "ReduceLogSumExp"])
def test_reduction(harness, name, keep):
    graph = f"""g (float[3, n, 5] x, int64[2] axes) => (float[] y) {{
      y = {name} <keepdims = {keep}> (x, axes)
    }}"""
    harness.check_text(graph, *[(normal((3, 17, 5)), axes) for axes in ([0, 1], [-1, 0], [1, 2])])


def test_squeeze_and_unsqueeze(harness):
    graph = """
    g (float[1, n, 1, 3] x, int64[1] out, int64[2] in) => (float[] y) {
      z = Squeeze(x, out)
      y = Unsqueeze(z, in)
    }"""
    x = normal((1, 4, 1, 3))
    model = harness.check_text(graph, (x, [0], [4, 1]), (x, [-2], [0, -2]))
    refuses(harness, model, (x, [1], [0, 1]), "not of size 1")


def test_reshape(harness):
    graph = "g (float[n, 6] x, int64[3] shape) => (float[] y) { y = Reshape(x, shape) }"
    x = normal((4, 6))
    model = harness.check_text(graph, (x, [2, -1, 3]), (x, [0, 2, -1]), (x, [1, 24, 1]))
    for shape in ([5, -1, 1], [-1, -1, 1], [2, -2, -6]):
        refuses(harness, model, (x, shape), "Reshape")
    refuses(harness, model, (x, [2**40] * 3), "overflows")


def test_sizes_beside_one_from_data_stay_known(harness):
    graph = """
    g (float[n, 6] x, int64[1] rows, float[3, 2] w) => (float[] y) <int64[2] rest = {-1, 3}> {
      shape = Concat <axis = 0> (rows, rest)
      z = Reshape(x, shape)
      y = MatMul(z, w)
    }"""
    harness.check_text(graph, *[(normal((4, 6)), [rows], normal((3, 2))) for rows in (1, 8)])


def test_expand_tile_and_split(harness):
    graph = """
    g (float[1, n] x, int64[2] shape, int64[2] parts) => (float[] a, float[] b) {
      wide = Expand(x, shape)
      tiled = Tile(wide, shape)
      a, b = Split(tiled, parts)
    }"""
    model = harness.check_text(
        graph, (normal((1, 5)), [3, 1], [2, 7]), (normal((1, 1)), [2, 4], [4, 0])
    )
    refuses(harness, model, (normal((1, 5)), [3, 1], [2, 8]), "add up")
    refuses(harness, model, (normal((1, 5)), [-3, 1], [2, 7]), "negative")


def test_range_spans_all_of_int64(harness):
    graph = "g (int64 a, int64 b, int64 step) => (int64[] y) { y = Range(a, b, step) }"
    runs = [(-OPEN - 1, OPEN, OPEN), (OPEN, -OPEN, -OPEN), (3, 3, 1), (9, 2, -3), (2, 9, -3)]
    model = harness.check_text(
        graph, *runs, oracle=lambda *xs: np.array(range(*map(int, xs)), np.int64)
    )
    refuses(harness, model, (0, 5, 0), "`delta` is 0")


def test_lengths_out_of_range(harness):
    graph = "g (float[3, 2] x, int64[2] lengths) => (float[] y) { y = ReverseSequence(x, lengths) }"
    model = harness.check_text(graph, (normal((3, 2)), [0, 3]))
    for lengths in ([-1, 2], [1, 4]):
        refuses(harness, model, (normal((3, 2)), lengths), "out of range")
