"""Writing at computed positions."""

import numpy as np
import pytest
from onnx import TensorProto

from devtools.project import CorbelError, corbel
from graphs import Input, integers, op, to_model, weight

REDUCTIONS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def indices(*dims, size, dtype=np.int64):
    return Input(*dims, dtype=dtype, values=integers(-size, size))


def scattered(data, places, updates, reduction="none"):
    """Applies the updates one by one, in row-major order."""
    data = data.copy()
    combine = REDUCTIONS.get(reduction, lambda _, update: update)
    for i in np.ndindex(places[0].shape):
        place = tuple(coordinates[i] for coordinates in places)
        data[place] = combine(data[place], updates[i])
    return data


def along(axis, chosen):
    places = list(np.indices(chosen.shape))
    places[axis] = chosen
    return places


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_elements(check, axis):
    names = ["none", *REDUCTIONS]
    data, i, u = Input(5, 5, 37), indices("a", "b", "c", size=5), Input("a", "b", "c")
    sizes = {"a": [1, 5, 3, 0], "b": [1, 4, 5, 2], "c": [1, 37, 18, 3]}
    check(
        [op.ScatterElements(data, i, u, axis=axis, reduction=name) for name in names],
        lambda data, i, u: [scattered(data, along(axis, i), u, name) for name in names],
        **sizes,
    )


@pytest.mark.parametrize("count", [1, 2, 3])
def test_slices(check, count):
    data, i = Input(4, 4, 71), indices("n", 3, count, size=4)
    u = Input("n", 3, *data.dims[count:])
    check(
        [op.ScatterND(data, i, op.Relu(u), reduction=name) for name in ("none", "add")],
        lambda data, i, u: [
            scattered(data, list(np.moveaxis(i, -1, 0)), np.maximum(u, 0), name)
            for name in ("none", "add")
        ],
        n=[0, 1, 11],
    )


def test_rows_added_through_expanded_indices(check):
    i, u = indices("n", 1, size=6, dtype=np.int32), Input("n", 300)
    zeros = op.ConstantOfShape([6, 300])
    check(op.ScatterElements(zeros, op.Expand(i, op.Shape(u)), u, reduction="add"), n=[1, 23])


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.int64, np.bool_])
def test_types(check, dtype):
    data, u = (Input(rows, 9, dtype=dtype, values=integers(0, 2)) for rows in (3, 7))
    i = indices(7, 9, size=3)
    check(
        [op.Cast(op.ScatterElements(data, i, u, reduction=name), to=1) for name in REDUCTIONS],
        lambda data, u, i: [
            scattered(data, along(0, i), u, name).astype(float) for name in REDUCTIONS
        ],
    )


def test_a_target_that_is_read_again_is_kept(check):
    x, i = op.Neg(Input(6, 20)), indices(6, 1, size=6)
    once = op.ScatterND(x, i, x)
    twice = op.ScatterND(once, i, op.Abs(x), reduction="add")
    check([op.ScatterND(twice, i, twice) + 1.0, op.ScatterND(weight(6, 20), i, once)])


def test_a_splat_is_both_target_and_updates(check):
    ones = op.Expand(1.0, [6, 20])
    check(op.ScatterND(ones, indices(6, 1, size=6), ones, reduction="add"))


def assign(x, updates, *ranges):
    """x[ranges] = updates, as PyTorch exports it."""
    shape = op.Concat(*(op.Shape(positions) for positions in ranges), axis=0)
    others = [[k for k in range(len(ranges)) if k != axis] for axis in range(len(ranges))]
    columns = [
        op.Unsqueeze(op.Expand(op.Unsqueeze(positions, axes), shape), [-1])
        for positions, axes in zip(ranges, others, strict=True)
    ]
    return op.ScatterND(x, op.Concat(*columns, axis=-1), updates)


@pytest.mark.parametrize(
    "columns", [(3, 30, 1), (0, 40, 1), (5, 6, 1), (1, 40, 2), (-4, 3, 1)], ids=str
)
def test_slice_assignment(check, columns):
    x, u = Input("n", 40, 3), Input("n", len(range(*columns)), 3)
    rows = op.Range(0, op.Gather(op.Shape(x), 0), 1)
    check(op.Relu(assign(x, u, rows, op.Range(*columns))), n=[1, 5])


@pytest.mark.parametrize("rows", [np.arange(1, 9), np.array([7, 0, 3])], ids=len)
def test_constants_leave_no_scatter(tmp_path, rows):
    x = Input(9, 40)
    table = assign(weight(9, 40), weight(len(rows), 20), rows, np.arange(20))
    y = assign(x * table, Input(8, 30), np.arange(8), np.arange(5, 35))
    (tmp_path / "model.onnx").write_bytes(to_model([y])[0].SerializeToString())
    corbel("compile", tmp_path / "model.onnx", "--emit", "plan", "-o", tmp_path / "plan")
    assert (tmp_path / "plan").read_text().count("plan.launch") == 1


def test_of_constants(check):
    table = op.ScatterND(weight(5, 7), [[4], [0], [-2]], weight(3, 7))
    check(Input(5, 7) + op.ScatterElements(table, [[6, 0, 1]], weight(1, 3), axis=1))


@pytest.mark.parametrize("index", [4, -5, 2**32])
def test_an_index_out_of_range_fails_the_run(harness, index):
    y = op.ScatterND(Input(4, 20), Input.of([[0], [index]], np.int64), Input(2, 20))
    model, inputs = to_model([y])
    harness.compile(model)
    with pytest.raises(CorbelError, match=r"ScatterND.*out of range for a size of 4"):
        harness.run({name: x.sample({}) for name, x in inputs.items()})


def test_mean_does_not_overflow(check):
    big = np.iinfo(np.int64).max
    i = [0, 0, 1, 1, 3]
    whole = op.ScatterElements(
        Input.of([big, -7, 5, -big], np.int64), i, [big, big - 1, 1, 1, 1 - big], reduction="mean"
    )
    real = op.ScatterElements(
        Input.of([3e38, 1, 5, np.inf]), i, np.float32([3e38, 3e38, 2, 4, 1]), reduction="mean"
    )
    expected = [np.array([big - 1, -2, 5, -big]), np.array([3e38, 7 / 3, 5, np.inf])]
    check([whole, real], lambda *_: expected, opset=29)


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_cache_update(check, mode):
    starts = Input(3, dtype=np.int64, values=integers(0, 30 if mode == "circular" else 6))
    cache, update = Input(3, 2, 9, 20), Input(3, 2, "n", 20)

    def oracle(starts, cache, update):
        positions = (starts[:, None, None, None] + np.indices(update.shape)[2]) % 9
        return scattered(cache, along(2, positions), update)

    check(op.TensorScatter(cache, update, starts, mode=mode), oracle, opset=24, n=[1, 4])


def test_unpool(check):
    x, i = Input(2, 3, 4, 5), Input(2, 3, 4, 5, dtype=np.int64, values=integers(0, 480))
    check(op.MaxUnpool(x, i, kernel_shape=[2, 2], strides=[2, 2]))


def test_assigning_to_a_shape(check):
    x = Input("n", 6)
    shape = op.Shape(x)
    check(op.Expand(op.ReduceSum(x, [1]), op.ScatterND(shape, [[1]], op.Shape(x, end=1))), n=[1, 3])


@pytest.mark.parametrize("kind", [TensorProto.INT4, TensorProto.FLOAT8E4M3FN])
def test_cache_of_narrow_elements(check, kind):
    cache, update = (Input(2, rows, 3, values=integers(-8, 8)) for rows in (7, 3))
    y = op.TensorScatter(op.Cast(cache, to=kind), op.Cast(update, to=kind), [1, 4])
    positions = np.indices((2, 3, 3))[1] + np.reshape([1, 4], (2, 1, 1))
    check(op.Cast(y, to=1), lambda x, u: scattered(x, along(1, positions), u), opset=24)
