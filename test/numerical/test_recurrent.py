"""RNN, GRU and LSTM, and the other operators that loop inside a kernel."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from devtools.compare import Tolerance
from graphs import Input, integers, normal, op, to_model, uniform, weight

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(kind, hidden, *, batch="b", lengths=None, states=False, peepholes=False, **attributes):
    """All the outputs of a layer with 5 inputs."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width, count = GATES[kind] * hidden, 2 if kind == "LSTM" else 1
    x = Input("t", batch, 5)
    parameters = [
        weight(directions, width, 5, fan_in=5),
        weight(directions, width, hidden, fan_in=hidden),
        weight(directions, 2 * width, fan_in=4),
    ]
    initial = [Input(directions, batch, hidden) if states else None for _ in range(count)]
    extra = [weight(directions, 3 * hidden, fan_in=4)] if peepholes else []
    return getattr(op, kind)(
        x,
        *parameters,
        lengths,
        *initial,
        *extra,
        hidden_size=hidden,
        results=count + 1,
        **attributes,
    )


@pytest.mark.parametrize(
    ("kind", "hidden", "attributes"),
    [
        ("RNN", 1, {}),
        ("RNN", 70, {"direction": "reverse", "states": True}),
        ("GRU", 19, {"direction": "bidirectional", "states": True}),
        ("GRU", 64, {"linear_before_reset": 1}),
        ("LSTM", 64, {"direction": "bidirectional"}),
        ("LSTM", 37, {"states": True, "peepholes": True}),
    ],
)
def test_any_length_and_batch(check, kind, hidden, attributes):
    check(layer(kind, hidden, **attributes), t=[1, 7, 4, 3, 2], b=[1, 2, 3, 11, 18])


@pytest.mark.parametrize("batch", [1, 5, 15])
def test_fixed_batch(check, batch):
    check(layer("LSTM", 40, batch=batch), t=[6])


@pytest.mark.parametrize("kind", GATES)
def test_sequences_of_different_lengths(check, kind):
    lengths = Input.of([5, 1, 0, 3, 4, 5, 2], np.int32)
    outputs = layer(kind, 9, batch=7, lengths=lengths, states=True, direction="bidirectional")
    check(outputs, t=[5, 8])


@pytest.mark.parametrize("length", [-1, 4])
def test_length_out_of_range_fails_the_run(harness, length):
    model, inputs = to_model(layer("RNN", 2, batch=1, lengths=Input.of([length], np.int32)))
    harness.compile(model)
    with pytest.raises(Exception, match=r"RNN.*out of range"):
        harness.run({name: x.sample({"t": 3}) for name, x in inputs.items()})


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("LSTM", {"clip": 0.4, "states": True}),
        ("LSTM", {"input_forget": 1, "peepholes": True}),
        ("GRU", {"clip": 0.4}),
        ("RNN", {"clip": 0.4, "activations": ["Relu"]}),
        (
            "LSTM",
            {
                "direction": "bidirectional",
                "activations": [
                    "HardSigmoid",
                    "LeakyRelu",
                    "Softsign",
                    "Sigmoid",
                    "ScaledTanh",
                    "Affine",
                ],
                "activation_alpha": [0.3, 0.1, 0.8, 0.5],
                "activation_beta": [0.4, 1.5, 0.1],
            },
        ),
    ],
)
def test_attributes(check, kind, attributes):
    check(layer(kind, 6, batch=2, **attributes), t=[4])


def test_no_steps_or_no_batch(check):
    def oracle(x, h, c):
        return [np.zeros((len(x), *h.shape)), h, c]

    check(layer("LSTM", 3, states=True), oracle, t=[0, 2], b=[2, 0])


def test_batch_first_with_weights_as_inputs(check):
    """Only the last state is wanted, and even the hidden size is left to the run."""
    x, w, r, h = Input("b", "t", 3), Input(1, "h", 3), Input(1, "h", "h"), Input("b", 1, "h")

    def oracle(x, w, r, h):
        for step in range(x.shape[1]):
            h = np.tanh(x[:, [step]] @ w[0].T + h @ r[0].T / 8)
        return h

    last = op.RNN(x, w, r / 8.0, None, None, h, layout=1, results=2)[1]
    check(last, oracle, b=[3, 1], t=[4, 5], h=[2, 75])


@pytest.mark.parametrize(("dtype", "error"), [(np.float16, 1e-3), (np.float64, 1e-7)])
def test_other_floats(check, dtype, error):
    w, r = weight(1, 21, 3).astype(dtype), weight(1, 21, 21, fan_in=21).astype(dtype)

    def oracle(x):
        h = np.zeros((2, 21))
        for step in x:
            h = np.tanh(step @ w[0].T + h @ r[0].T)
        return h[None]

    last = op.RNN(Input("t", 2, 3, dtype=dtype), w, r, results=2)[1]
    check(op.Cast(last, to=TensorProto.FLOAT), oracle, tolerance=Tolerance(error, error), t=[30])


def test_one_step_in_each_iteration_of_a_loop(harness):
    graph = """
    g (int64 n, float[1, 1, 3] x, float[1, 9, 3] w, float[1, 9, 3] r) => (float[1, 1, 3] y) {
      y = Loop(n, "", x) <
        body = b (int64 i, bool go, float[1, 1, 3] h) => (bool on, float[1, 1, 3] g) {
        on = Identity(go)
        all, g = GRU <hidden_size = 3> (x, w, r, "", "", h)
      }>
    }"""
    harness.check_text(graph, (4, normal((1, 1, 3)), normal((1, 9, 3)), normal((1, 9, 3))))


def reference(outputs, opset):
    model, inputs = to_model(outputs, opset)
    evaluator = ReferenceEvaluator(model)
    return lambda *arrays: evaluator.run(
        None, {name: x.astype(np.float32) for name, x in zip(inputs, arrays, strict=True)}
    )


@pytest.mark.parametrize(
    ("rule", "query_heads", "value_heads", "decays", "rates"),
    [
        ("linear", 4, 0, 0, 0),
        ("gated", 2, 0, 10, 0),
        ("delta", 6, 0, 0, 1),
        ("gated_delta", 2, 4, 4, 4),
    ],
)
def test_linear_attention(check, rule, query_heads, value_heads, decays, rates):
    heads = value_heads or 2
    outputs = op.LinearAttention(
        Input("b", "t", query_heads * 5),
        Input("b", "t", 2 * 5, values=uniform(-0.5, 0.5)),
        Input("b", "t", heads * 19),
        None if rule == "linear" else Input("b", heads, 5, 19),
        Input("b", "t", decays, values=uniform(-1, 0)) if decays else None,
        Input("b", "t", rates, values=uniform(0, 1)) if rates else None,
        update_rule=rule,
        q_num_heads=query_heads,
        kv_num_heads=2,
        v_num_heads=value_heads,
        results=3 if value_heads else 2,
    )
    check(outputs, reference(outputs, 29), opset=29, b=[1, 3, 2], t=[1, 6, 0])


def test_causal_convolution(check):
    outputs = op.CausalConvWithState(
        Input("b", 19, "t"),
        weight(19, 1, 3),
        weight(19),
        Input("b", 19, 4),
        dilation=2,
        activation="silu",
        results=2,
    )
    check(outputs, reference(outputs, 29), opset=29, b=[1, 2, 2], t=[1, 11, 0])


def test_determinant(check):
    x = Input("b", 2, "n", "n")
    relative = Tolerance(rtol=2e-3, atol=1e-5)
    check(op.Det(x), np.linalg.det, tolerance=relative, b=[3, 1, 2, 0, 1, 1], n=[1, 2, 5, 3, 0, 23])


def test_determinant_needs_pivots(check):
    """Small integers make zeros on the diagonal, and singular matrices."""
    check(op.Det(Input(200, 4, 4, values=integers(-1, 2))), np.linalg.det)
