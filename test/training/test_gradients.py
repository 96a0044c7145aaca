"""Every primitive's gradient against central differences of ONNX's reference, in float64."""

import math

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import corbel
from graphs import Input, integers, normal, op, to_model, uniform, weight
from harness import CONFIGURATIONS

DRIVERS = ["cpu", "plain", "sse2", "opencl", "npu"]
NUDGE, DIRECTIONS = 1e-6, 2
w = weight


def positive(*shape):
    return np.float32(uniform(0.5, 2)(shape))


def unary(kind, operand=w, **attributes):
    return lambda: getattr(op, kind)(operand(3, 19), **attributes)


def images(*shape):
    """A dynamic batch that depends on a parameter."""
    return Input("n", *shape) * w(*shape)


def conv(shape, filters, kind="Conv", **attributes):
    return lambda: getattr(op, kind)(images(*shape), w(*filters, fan_in=20), **attributes)


def pool(kind, shape, **attributes):
    return lambda: getattr(op, kind)(images(*shape), **attributes)


def attention(heads, **attributes):
    def build():
        query, key, value = images(4, 5, 8), images(heads, 7, 8), images(heads, 7, 6)
        mask = None if "is_causal" in attributes else w(5, 7)
        return op.Attention(query, key, value, mask, **attributes)

    return build


def masked_attention():
    scores = images(2, 5, 8) @ op.Transpose(images(2, 5, 8), perm=[0, 1, 3, 2])
    weights = op.Softmax(op.Where(np.tri(5, dtype=bool), scores * 0.25, -1e9))
    return weights @ images(2, 5, 8)


def with_zeros(*shape):
    values = w(*shape)
    values[0, 2] = values[1, 1] = values[1, 3] = 0
    return values


def shared():
    matrix = w(7, 7)
    return op.Tanh(Input("n", 7) @ matrix) @ op.Transpose(matrix)


def branch_with_no_derivative():
    x = op.Neg(w(23))
    return op.Where(op.Greater(x, 0.0), op.Log(x) * op.Sqrt(x), x)


def indices(count, *shape):
    return Input(*shape, dtype=np.int64, values=integers(-count, count))


ACTIVATIONS = "Abs Neg Exp Tanh Erf Sin Cos Relu Sigmoid Softplus Elu LeakyRelu HardSwish Gelu Mish"
REDUCTIONS = "Sum Mean Max Min L1 L2 LogSumExp"
CASES = {
    **{kind: unary(kind) for kind in ACTIVATIONS.split()},
    **{kind: unary(kind, positive) for kind in ("Sqrt", "Log", "Reciprocal")},
    **{
        kind: lambda kind=kind: getattr(op, kind)(w(3, 1, 17), positive(5, 1))
        for kind in ("Add", "Sub", "Mul", "Div", "Min", "Max")
    },
    **{
        f"{kind}_at_joints": unary(
            kind, lambda *_, count=count: np.float32([0, 0.5, -0.5, 1, -1][:count])
        )
        for kinds, count in (("Softplus Celu Atan Asinh Sinh Softsign", 5), ("Asin Acos Atanh", 3))
        for kind in kinds.split()
    },
    "pow": lambda: op.Pow(positive(3, 19), op.Neg(w(19))) + op.Pow(op.Neg(w(19)), 3.0),
    "mod": lambda: op.Mod(w(19) * 5.0, positive(19), fmod=1),
    "clip": lambda: op.Clip(w(3, 19), -0.5, 0.75),
    "prelu": lambda: op.PRelu(images(3, 5), w(3, 1)),
    "where": branch_with_no_derivative,
    "mask_token": lambda: op.Where(op.Less(x := Input("n", 19), 0.0), w(19), x),
    "partly_flat": lambda: (x := w(19)) + op.Floor(x),
    "cast": lambda: op.Cast(op.Cast(w(19), to=11) * np.array(3.0), to=1),
    # Views.
    "transpose": lambda: op.Reshape(op.Transpose(images(3, 4, 5), perm=[0, 3, 1, 2]), [-1, 6]),
    "slice": lambda: op.Slice(images(9, 7), [1, 2], [8, 5], [1, 2]),
    "strided_slice": lambda: op.Slice(images(9, 7), [8, 1], [0, 7], [1, 2], [-3, 2]),
    "reverse": lambda: op.Slice(images(9), [-1], [-99], [1], [-1]),
    "split_heads": lambda: op.Split(
        op.Transpose(op.Reshape(images(5, 24), [0, 5, 3, 2, 4]), perm=[2, 0, 3, 1, 4]),
        num_outputs=3,
        results=3,
    )[1],
    "expand": lambda: op.Expand(w(3, 1, 5), [2, 3, 7, 5]),
    "tile": lambda: op.Tile(w(3, 5), [2, 3]),
    "nearest": lambda: op.Resize(images(2, 3, 4), None, np.float32([1, 1, 2, 3])),
    "linear": lambda: op.Resize(images(2, 3, 4), None, np.float32([1, 1, 2, 1.5]), mode="linear"),
    "depth_to_space": lambda: op.DepthToSpace(images(8, 3, 2), blocksize=2),
    "diagonal": lambda: op.Einsum(w(5, 5), equation="ii->i"),
    "pad": lambda: op.Pad(images(4, 5), [0, 2, 0, 0, 1, 3], 1.5),
    "reflect": lambda: op.Pad(images(4, 5), [0, 2, 0, 0, 1, 3], mode="reflect"),
    "concat": lambda: op.Concat(images(3), images(17), Input("n", 2), images(1), axis=1),
    "concat_batches": lambda: op.Concat(images(3), w(2, 3), axis=0),
    "triangle": lambda: op.Trilu(w(5, 7)),
    # Indices.
    "embedding": lambda: op.Gather(w(11, 19), indices(11, "n", 9)),
    "gather_elements": lambda: op.GatherElements(w(4, 7), indices(7, 4, 9), axis=1),
    "top_k": lambda: op.TopK(images(9), [3], results=2)[0],
    "scatter": lambda: op.ScatterElements(w(4, 5), indices(5, 4, 7), w(4, 7), axis=1),
    "scatter_add": lambda: op.ScatterND(w(5, 3), indices(5, 9, 1), w(9, 3), reduction="add"),
    "scatter_box": lambda: op.ScatterND(w(5, 3), np.int64([[1], [2]]), w(2, 3)),
    # Sweeps.
    **{
        f"Reduce{kind}": lambda kind=kind: getattr(op, f"Reduce{kind}")(images(3, 5, 7), [0, 2, 3])
        for kind in REDUCTIONS.split()
    },
    "product": lambda: op.ReduceProd(with_zeros(4, 5), [1]),
    "cumsum": lambda: op.CumSum(images(9, 3), 1, exclusive=1, reverse=1),
    "cumprod": lambda: op.CumProd(with_zeros(4, 5), 1),
    "softmax": lambda: op.Softmax(images(5, 19), axis=1),
    "log_softmax": lambda: op.LogSoftmax(images(19)),
    "layer_norm": lambda: op.LayerNormalization(images(5, 19), w(19), w(19)),
    "rms_norm": lambda: op.RMSNormalization(images(5, 19), w(19)),
    "instance_norm": lambda: op.InstanceNormalization(images(3, 4, 5), w(3), w(3)),
    "group_norm": lambda: op.GroupNormalization(images(6, 4, 5), w(6), w(6), num_groups=2),
    "max_pool": pool("MaxPool", (3, 7, 6), kernel_shape=[2, 2], strides=[2, 2]),
    "overlapping": pool("MaxPool", (3, 7, 6), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "dilated_pool": pool("MaxPool", (3, 11), kernel_shape=[3], strides=[3], dilations=[2]),
    "average_pool": pool(
        "AveragePool", (3, 7, 6), kernel_shape=[3, 2], strides=[2, 3], pads=[1] * 4
    ),
    "global_pool": pool("GlobalAveragePool", (3, 7, 6)),
    # Products.
    "dense": lambda: images(5, 17) @ w(17, 33),
    "batched": lambda: images(2, 5, 7) @ w(2, 7, 3),
    "vector": lambda: images(7) @ w(7),
    "gemm": lambda: op.Gemm(w(7, 5), w(9, 7), w(9), transA=1, transB=1, alpha=0.5),
    "shared": shared,
    "conv": conv((3, 7, 6), (5, 3, 3, 3), pads=[1, 1, 1, 1]),
    "winograd": conv((48, 9, 10), (64, 48, 3, 3), pads=[1, 1, 1, 1]),
    "strided": conv((3, 9, 8), (5, 3, 3, 2), strides=[2, 3], pads=[1, 0, 2, 1]),
    "pointwise": conv((17, 5, 4), (9, 17, 1, 1), strides=[2, 2]),
    "dilated": conv((3, 13), (4, 3, 3), dilations=[3], pads=[2, 1]),
    "dilated_strided": conv((3, 13), (4, 3, 3), dilations=[2], strides=[3]),
    "grouped": conv((6, 5, 5), (9, 2, 3, 3), group=3),
    "depthwise": conv((5, 7, 6), (5, 1, 3, 3), group=5, pads=[1, 1, 1, 1]),
    "multiplier": conv((3, 7, 6), (6, 1, 3, 3), group=3, strides=[2, 2]),
    "volume": conv((2, 4, 3, 5), (3, 2, 2, 2, 3)),
    "any_size": lambda: op.Conv(Input("n", 2, "h", 5) * w(5), w(3, 2, 3, 3), w(3), strides=[2, 1]),
    "transposed": conv((3, 4, 3), (3, 2, 3, 4), "ConvTranspose", strides=[2, 2], pads=[1] * 4),
    "attention": attention(4),
    "grouped_heads": attention(2, is_causal=1),
    "soft_cap": attention(4, softcap=1.5),
    "masked_attention": masked_attention,
}


# The reference's own versions of these round to float32.
class Erf(OpRun):
    def _run(self, x):
        return (np.vectorize(math.erf)(x),)


class RMSNormalization(OpRun):
    def _run(self, x, scale, epsilon, **_):
        return (x / np.sqrt(np.mean(x * x, -1, keepdims=True) + epsilon) * scale,)


class LayerNormalization(OpRun):
    def _run(self, x, scale, bias, epsilon, **_):
        x = x - x.mean(-1, keepdims=True)
        return (x / np.sqrt(x.var(-1, keepdims=True) + epsilon) * scale + bias,)


class GroupNormalization(OpRun):
    def _run(self, x, scale, bias, epsilon, num_groups, **_):
        y = x.reshape(len(x), num_groups, -1)
        y = (y - y.mean(-1, keepdims=True)) / np.sqrt(y.var(-1, keepdims=True) + epsilon)
        return (y.reshape(x.shape) * scale[:, None, None] + bias[:, None, None],)


class Cast(OpRun):
    def _run(self, x, **_):
        return (x,)


def widened(array):
    return array.astype(np.float64) if array.dtype.kind == "f" else array


@pytest.mark.parametrize(
    "harness", [x for x in CONFIGURATIONS if x.name in DRIVERS], ids=lambda x: x.name, indirect=True
)
@pytest.mark.parametrize("case", CASES)
def test_gradient(case, harness):
    model, inputs = to_model([CASES[case]()], opset=26)
    feeds = {name: x.sample({"n": 3, "h": 8}) for name, x in inputs.items()}
    stored = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
    values = {name: widened(x) for name, x in (feeds | stored).items()}
    reference = ReferenceEvaluator(
        onnx.ModelProto.FromString(model.SerializeToString()),
        new_ops=[Erf, RMSNormalization, LayerNormalization, GroupNormalization, Cast],
    )
    (result,) = reference.run(None, values)
    labels = np.float32(normal(result.shape))

    def loss(changes):
        return np.mean((reference.run(None, values | changes)[0] - labels) ** 2)

    _, target, *flags = harness.configuration.compile_flags.split()
    # After one step, the momentum is the gradient.
    trainer = corbel.Trainer(
        model, loss="mse", optimizer="sgd", momentum=0.5, target=target, flags=flags
    )
    assert trainer.step(feeds, labels) == pytest.approx(loss({}), rel=1e-4)
    state = trainer.state()
    names = [name for name, x in stored.items() if x.dtype == np.float32 and x.ndim > 0]
    for name in names[:-1] if case in ("nearest", "linear") else names:
        gradient = state[f"optimizer/momentum/{name}"]
        for _ in range(DIRECTIONS):
            direction = normal(gradient.shape)
            ahead, behind = (loss({name: values[name] + x * direction}) for x in (NUDGE, -NUDGE))
            slack = 2e-4 * float(np.linalg.norm(gradient)) + 1e-6
            assert np.vdot(gradient, direction) == pytest.approx(
                (ahead - behind) / (2 * NUDGE), abs=slack
            ), name
        np.testing.assert_allclose(state[name], stored[name] - 1e-3 * gradient, 1e-5, 1e-7)
