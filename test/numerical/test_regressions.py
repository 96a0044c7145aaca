"""Rules that the compiler must keep on graphs which are rare, but legal."""

import numpy as np
import pytest

from devtools.project import CorbelError
from graphs import Input, op, weight
from harness import feeds_for


def test_constant_that_a_kernel_computes_can_still_make_a_weight(check):
    table = op.Mul(weight(80, 1), weight(1, 80))
    check([table @ Input(80, 3), Input(80) + op.ReduceSum(table, [0])])


def test_broadcast_constant_can_feed_both_a_kernel_and_a_weight(check):
    rows = op.Expand(weight(5), [3, 5])
    check([Input(3, 5) + rows, Input(3, 5) + rows * weight(3, 5)])


def shuffle(x, step):
    """Permutes 210 elements, in a way that neither of the next two steps undoes."""
    rows = [6, 10, 14][step % 3]
    return op.Reshape(op.Transpose(op.Reshape(x, [rows, -1])), [-1])


@pytest.mark.parametrize("length", [5, 8, 24])
def test_views_that_do_not_cancel_compose_exactly(check, length):
    x = Input(210)
    for step in range(length):
        x = shuffle(x, step)
    check(x)


def test_indices_do_not_grow_without_bound_through_pads(check):
    x = Input(210)
    for step in range(24):
        x = op.Pad(op.Slice(shuffle(x, step), [1], [210]), [0, 1])
    check(x)


def test_concat_of_hundreds_of_inputs_with_a_dynamic_size(check):
    x = Input("n", 300)
    columns = [op.Slice(x, [i], [i + 1], [1]) * float(i) for i in range(300)]
    check(op.Concat(*columns, axis=1), n=[3])


def test_float_remainder_is_exact_however_large_the_quotient(check):
    dividends = Input.of([1e10, 1e15, 1e20, 3e38, -7e30])
    check(op.Mod(dividends, Input.of([3, 7, 0.3, 11, 1e-3]), fmod=1), np.fmod)


def test_an_empty_axis_is_not_a_broadcast(check):
    stored, given = np.zeros((2, 0, 4), np.float32), Input(2, 0, 4)
    outputs = [op.ReduceL1(x, [1]) for x in (stored, given)]
    check(outputs, lambda x: [np.zeros((2, 1, 4))] * 2)


@pytest.mark.parametrize("length", ["n", "6"])
def test_a_hash_of_sizes_and_positions_wraps(harness, length):
    graph = f"""g (float[7] x, float[{length}] s) => (float[{length}] y, int32 z)
    <int32 zero = {{0}}, int32 one = {{1}}, int32 k = {{1103515245}}, int32 p = {{7}}> {{
      size = Size(s)
      n = Cast<to = 6>(size)
      places = Range(zero, n, one)
      hashes = Mul(places, k)
      indices = Mod<fmod = 1>(hashes, p)
      y = Gather(x, indices)
      hash = Mul(n, k)
      z = Div(hash, p)
    }}"""
    harness.check_text(graph, [np.arange(7), np.zeros(6)])


def test_no_index_is_out_of_range_if_there_is_none(harness):
    graph = """g (float[m] x, float[n] s) => (float[n] y) <int64 five = {5}, int64 one = {1}> {
      n = Size(s)
      end = Add(n, five)
      places = Range(five, end, one)
      y = Gather(x, places)
    }"""
    model = harness.check_text(graph, [np.arange(3), []], [np.arange(9), np.zeros(4)])
    with pytest.raises(CorbelError, match="out of range"):
        harness.run(feeds_for(model, [np.arange(3), [0]]))


@pytest.mark.parametrize("pool", [op.MaxPool, op.AveragePool], ids=["max", "average"])
def test_pooling_an_empty_axis(check, pool):
    check(pool(Input("n", 3, 5, "n"), kernel_shape=[3, 3], pads=[1] * 4), n=[0, 1, 4])


@pytest.mark.parametrize("head", [4, "d"])
def test_masked_attention_keeps_nan_and_zeroes_empty_rows(harness, head):
    each = f"float[1, 1, 3, {head}]"
    graph = f"""g ({each} q, {each} v, bool[3, 3] mask) => ({each} y) {{
      y = Attention(q, v, v, mask)
    }}"""
    q, v = np.ones((2, 1, 1, 3, 4))
    q[0, 0, 1, 2] = np.nan
    expected = np.float64([1, np.nan, 0]).repeat(4).reshape(q.shape)
    harness.check_text(
        graph, [q, v, [[1, 0, 0], [1, 1, 0], [0] * 3]], oracle=lambda *_: expected, opset=23
    )
