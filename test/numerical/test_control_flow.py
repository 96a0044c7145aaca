"""If, Loop and Scan, and the sequences and optionals that pass through them."""

import subprocess

import numpy as np
import pytest

from devtools.project import BUILD, CorbelError
from graphs import normal
from harness import feeds_for


def test_branches_differ_in_size(harness):
    graph = """
    g (bool c, float[n, 3] x) => (float[?, ?] y, int64[2] shape, float[n, 3] same) {
      z, same = If(c) <
        then_branch = a () => (float[?, ?] r, float[n, 3] s) {
          r = Concat <axis = 0> (x, x)
          s = Identity(x)
        },
        else_branch = b () => (float[?, ?] r, float[n, 3] s) {
          r = Transpose(x)
          s = Neg(x)
        }>
      y = Relu(z)
      shape = Shape(z)
    }"""
    harness.check_text(graph, *[(c, normal((n, 3))) for c in (0, 1) for n in (0, 17)])


def test_a_check_in_a_branch_holds_only_there(harness):
    graph = """
    g (float[n] x) => (float y) <int64 five = {5}> {
      n = Size(x)
      long = Greater(n, five)
      y = If(long) <
        then_branch = a () => (float r) { r = Gather(x, five) },
        else_branch = b () => (float r) { r = ReduceSum <keepdims = 0> (x) }>
    }"""
    harness.check_text(graph, [normal(5)], [normal(6)], [normal(0)])


def test_a_branch_that_cannot_work_fails_only_when_taken(harness):
    graph = """
    g (bool c, float[2, 3] x) => (float[2, 3] y) {
      y = If(c) <
        then_branch = a () => (float[2, 3] r) { r = MatMul(x, x) },
        else_branch = b () => (float[2, 3] r) { r = Neg(x) }>
    }"""
    model = harness.check_text(graph, (False, normal((2, 3))), oracle=lambda c, x: -x)
    command = [
        BUILD / "bin" / "corbel",
        "compile",
        harness.folder / "model.onnx",
        "--emit",
        "graph",
    ]
    assert b"warning: " in subprocess.run(command, capture_output=True, check=True).stderr
    with pytest.raises(CorbelError, match="inner sizes differ"):
        harness.run(feeds_for(model, (True, normal((2, 3)))))


@pytest.mark.parametrize(("order", "size"), [("1, 0", 1), ("2, 0, 1", 4)])
def test_the_rank_that_suits_what_follows_is_chosen(harness, order, size):
    """PyTorch's `squeeze` of a dynamic size."""
    graph = f"""
    g (float[2, n, 3] x) => (float[] y) <int64[1] one = {{1}}> {{
      n = Shape <start = 1, end = 2> (x)
      c = Equal(n, one)
      z = If(c) <
        then_branch = a () => (float[] r) {{ r = Squeeze(x, one) }},
        else_branch = b () => (float[] r) {{ r = Identity(x) }}>
      y = Transpose <perm = [{order}]> (z)
    }}"""
    model = harness.check_text(graph, [normal((2, size, 3))])
    with pytest.raises(CorbelError, match="compiled for one of them"):
        harness.run(feeds_for(model, [normal((2, 5 - size, 3))]))


def test_carried_values_swap_grow_and_stay(harness):
    graph = """
    g (int64 m, float[3] x, float[3] w) => (float[3] a, float[3] b, float[?] all, float[3] kept,
                                            float[?, 3] steps, float[3] after) {
      start = Exp(x)
      a, b, all, kept, steps = Loop(m, "", start, start, x, w) <
        body = l (int64 i, bool c, float[3] p, float[3] q, float[?] list, float[3] k)
            => (bool d, float[3] p2, float[3] q2, float[?] longer, float[3] k2, float[3] out) {
          d = Identity(c)
          p2 = Identity(q)
          sum = Add(p, start)
          q2 = Mul(sum, w)
          longer = Concat <axis = 0> (list, q2)
          k2 = Identity(k)
          out = Identity(q2)
        }>
      after = Neg(start)
    }"""
    harness.check_text(graph, *[(m, normal(3), np.tanh(normal(3))) for m in (1, 2, 37)])


def test_a_loop_that_never_runs(harness):
    graph = """
    g (int64 m, bool go, float[3] x) => (float[3] y, float[?, 3] steps) {
      y, steps = Loop(m, go, x) <
        body = l (int64 i, bool c, float[3] p) => (bool d, float[3] q, float[3] out) {
          d = Identity(c)
          q = Neg(p)
          out = Neg(p)
        }>
    }"""
    runs = [(m, go, normal(3)) for m, go in [(0, True), (-4, True), (2**63 - 1, False)]]
    harness.check_text(graph, *runs, oracle=lambda m, go, x: [x, np.zeros((0, 3))])


def test_a_condition_from_data_ends_a_loop(harness):
    graph = """
    g (float x) => (float y, int64[?] counters) <bool yes = {1}, float limit = {1000}> {
      y, counters = Loop("", yes, x) <
        body = l (int64 i, bool c, float p) => (bool d, float q, int64 out) {
          q = Add(p, p)
          d = Less(q, limit)
          out = Identity(i)
        }>
    }"""
    harness.check_text(graph, [999], [1e-3])


def test_a_counter_declared_as_a_vector(harness):
    graph = """
    g (int64 m, int64[1] x) => (int64[?] all) {
      all = Loop(m, "", x) <body = l (int64[1] i, bool c, int64[?] p) => (bool d, int64[?] q) {
        d = Identity(c)
        q = Concat <axis = 0> (p, i)
      }>
    }"""
    harness.check_text(graph, (11, [7]))


def test_nested_loops_read_the_outer_counter(harness):
    graph = """
    g (int64 m, float[k] x) => (float[?] sums) <float zero = {0}> {
      sums = Loop(m, "") <
        body = outer (int64 i, bool c) => (bool d, float sum) {
          d = Identity(c)
          sum = Loop(i, "", zero) <
            body = inner (int64 j, bool e, float s) => (bool f, float t) {
              f = Identity(e)
              item = Gather(x, j)
              t = Add(s, item)
            }>
        }>
    }"""
    model = harness.check_text(graph, (1, normal(1)), (12, normal(11)))
    with pytest.raises(CorbelError, match="out of range"):
        harness.run(feeds_for(model, (13, normal(11))))


@pytest.mark.parametrize(("depth", "count"), [(20, "m"), (4, "seven")])
def test_nesting_does_not_multiply_the_code(harness, depth, count):
    body = "q0 = Concat <axis = 0> (p0, x)"
    for k in range(1, depth + 1):
        body = f"""q{k} = Loop({count}, "", p{k}) <
          body = l (int64 i{k}, bool c{k}, float[] p{k - 1}) => (bool d{k}, float[] q{k - 1}) {{
            d{k} = Identity(c{k})
            {body}
          }}>"""
    graph = f"""g (int64 m, float[2] x) => (float[] q{depth}) <int64 seven = {{7}}> {{
      p{depth} = Neg(x)
      {body}
    }}"""
    harness.check_text(graph, (1, normal(2)))
    assert harness.artifact.stat().st_size < 200_000


def test_a_rank_that_changes_is_unrolled(harness):
    graph = """
    g (float[n] x) => (float[] y) <int64 m = {11}, int64[1] first = {0}> {
      y = Loop(m, "", x) <
        body = l (int64 i, bool c, float[] p) => (bool d, float[] q) {
          d = Identity(c)
          q = Unsqueeze(p, first)
        }>
    }"""
    harness.check_text(graph, [normal(5)], oracle=lambda x: x.reshape([1] * 11 + [-1]))


def test_scan_with_axes_and_directions(harness):
    graph = """
    g (float[3] h, float[3, t] x, float[t, 3] w) => (float[3] last, float[3, t] y) {
      last, y = Scan(h, x, w) <
        num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
        scan_output_axes = [1], scan_output_directions = [1],
        body = s (float[3] p, float[3] a, float[3] b) => (float[3] q, float[3] out) {
          scaled = Mul(p, b)
          sum = Add(scaled, a)
          q = Tanh(sum)
          out = Neg(q)
        }>
    }"""
    harness.check_text(graph, *[(normal(3), normal((3, t)), normal((t, 3))) for t in (1, 19)])


def test_batched_scan_with_lengths(harness):
    graph = """
    g (int64[b] lengths, float[b, 2] h, float[b, 4, 2] x) => (float[b, 2] last, float[b, 4, 2] y) {
      last, y = Scan(lengths, h, x) <num_scan_inputs = 1, directions = [1],
        body = s (float[2] p, float[2] a) => (float[2] q, float[2] out) {
          q = Add(p, a)
          out = Neg(q)
        }>
    }"""
    harness.check_text(graph, ([4, 1, 3], normal((3, 2)), normal((3, 4, 2))), opset=8)


def test_a_sequence_grows_in_a_loop(harness):
    graph = """
    g (int64 m, int64 at, float[2, k] x) => (float[2, ?] all, float[2, ?] one, int64 count)
        <int64[1] zero = {0}, int64[1] second = {1}> {
      none = SequenceEmpty()
      items = Loop(m, "", none) <
        body = l (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
          d = Identity(c)
          end = Unsqueeze(i, zero)
          part = Slice(x, zero, end, second)
          t = SequenceInsert(s, part)
        }>
      more = SequenceInsert(items, x, at)
      fewer = SequenceErase(more)
      all = ConcatFromSequence <axis = -1> (fewer)
      one = SequenceAt(items, at)
      count = SequenceLength(more)
    }"""
    runs = [(m, at, normal((2, 9))) for m, at in [(1, 0), (12, 5), (12, -12), (12, -1)]]
    model = harness.check_text(graph, *runs)
    with pytest.raises(CorbelError, match="out of range"):
        harness.run(feeds_for(model, (3, 3, normal((2, 9)))))


def test_sequences_of_a_dynamic_length(harness):
    graph = """
    g (float[n, 3] x, int64[k] sizes, int64 size)
        => (float[3, n] rows, float[k, 3] sums, float[?, 3] last)
        <int64 back = {-1}> {
      each = SplitToSequence <keepdims = 0> (x)
      rows = ConcatFromSequence <axis = 1, new_axis = 1> (each)
      parts = SplitToSequence(x, sizes)
      reduced = SequenceMap(parts) <body = m (float[?, 3] p) => (float[1, 3] q) {
        axes = Constant <value_ints = [0]> ()
        q = ReduceSum(p, axes)
      }>
      sums = ConcatFromSequence <axis = 0> (reduced)
      chunks = SplitToSequence(x, size)
      last = SequenceAt(chunks, back)
    }"""
    harness.check_text(graph, (normal((1, 3)), [1], 4), (normal((11, 3)), [2, 8, 1], 4))


def test_a_loop_reads_a_list_and_the_rows_of_a_tensor(harness):
    graph = """
    g (int64 m, float[4, n] x, float[k] z) => (float[?, 2] sums, float[?] all, float[?, ?] joined)
        <int64 two = {2}> {
      halves = SplitToSequence(x, two)
      joined = ConcatFromSequence <axis = 1> (halves)
      columns = SplitToSequence <axis = 1, keepdims = 0> (x)
      list = SequenceConstruct(z, z, z)
      longer = SequenceInsert(columns, z)
      all = ConcatFromSequence <axis = 0> (longer)
      sums = Loop(m, "") <body = l (int64 i, bool c) => (bool d, float[2] out) {
        d = Identity(c)
        column = SequenceAt(columns, i)
        item = SequenceAt(list, i)
        a = ReduceSum(column)
        b = ReduceSum(item)
        out = Concat <axis = 0> (a, b)
      }>
    }"""
    harness.check_text(graph, (3, normal((4, 3)), normal(5)), (1, normal((4, 9)), normal(1)))


def test_an_optional_from_a_branch(harness):
    graph = """
    g (bool c, float[n] x) => (float[?] y) {
      maybe = If(c) <
        then_branch = a () => (optional(float[n]) r) { r = Optional(x) },
        else_branch = b () => (optional(float[n]) r) { r = Optional <type = float[n]> () }>
      has = OptionalHasElement(maybe)
      y = If(has) <
        then_branch = d () => (float[?] r) { r = OptionalGetElement(maybe) },
        else_branch = e () => (float[?] r) { r = Concat <axis = 0> (x, x) }>
    }"""
    harness.check_text(graph, (True, normal(5)), (False, normal(5)))
