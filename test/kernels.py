"""A graph for each kind of kernel. The sizes are small, and divide by no tile; `n` is dynamic."""

import numpy as np

from graphs import Input, integers, microsoft, op, weight


def attention(keys):
    q, k, v = Input(1, 2, 5, 10), Input(1, 2, keys, 10), Input(1, 2, keys, 7)
    scores = q @ op.Transpose(k, perm=[0, 1, 3, 2]) * 0.3 + Input(1, 1, 1, keys)
    return op.Softmax(scores) @ v


def convolution(channels, filters, group=1, **attributes):
    w = weight(filters, channels // group, 3, 3, fan_in=9 * channels)
    return op.Relu(
        op.Conv(
            Input(1, channels, 5, "n"), w, weight(filters), pads=[1] * 4, group=group, **attributes
        )
    )


KERNELS = {
    "elementwise": lambda: op.Tanh(Input(3, "n") * Input("n") + 1.0),
    "transpose": lambda: op.Transpose(Input("n", 35)),
    "concat": lambda: op.Concat(Input(3, "n"), Input(3, 5), Input(3, 1), axis=1),
    "pad": lambda: op.Pad(Input(3, "n"), [1, 2, 0, 3]),
    "gather": lambda: op.Gather(
        weight(11, 9), Input("n", dtype=np.int64, values=integers(-11, 11))
    ),
    "matmul": lambda: op.Relu(Input("n", 19) @ weight(19, 37, fan_in=19) + weight(37)),
    "matmul_dynamic": lambda: Input(2, 5, "n") @ op.Transpose(Input(2, 9, "n"), perm=[0, 2, 1]),
    "matrix_vector": lambda: Input(1, 71) @ weight(71, 13, fan_in=71),
    "split_depth": lambda: Input(3, 516) @ weight(516, 5, fan_in=516) + weight(5),
    "int8_matmul": lambda: op.MatMulInteger(
        Input("n", 19, dtype=np.uint8, values=integers(0, 256)), weight(19, 37).astype(np.int8)
    ),
    "dequantizing_matmul": lambda: microsoft.MatMulNBits(
        Input("n", 70),
        integers(0, 256)([61, 3, 16]).astype(np.uint8),
        weight(61, 3) / 50,
        K=70,
        N=61,
        block_size=32,
    ),
    "convolution": lambda: convolution(3, 7),
    "grouped": lambda: convolution(6, 10, group=2, strides=[2, 2]),
    "depthwise": lambda: convolution(5, 5, group=5),
    "pooling": lambda: op.MaxPool(Input(1, 3, 5, "n"), kernel_shape=[3, 3], pads=[1] * 4),
    "sum_along_rows": lambda: op.ReduceSum(Input(3, "n"), [1]),
    "max_down_columns": lambda: op.ReduceMax(Input("n", 9), [0]),
    "softmax": lambda: op.Softmax(Input(3, "n")),
    "norm": lambda: op.LayerNormalization(Input("n", 71), weight(71), weight(71)),
    "attention": lambda: attention("n"),
    "scan": lambda: op.CumSum(Input(3, "n", 5), 1, exclusive=1, reverse=1),
    "scatter": lambda: op.ScatterElements(
        Input(3, 9),
        Input("n", 9, dtype=np.int64, values=integers(-3, 3)),
        Input("n", 9),
        reduction="add",
    ),
    "non_zero": lambda: op.NonZero(op.Relu(Input(3, "n"))),
    "least": lambda: op.TopK(Input("n", 71), [3], results=2),
    "sort": lambda: op.TopK(Input(2, 150), [70], results=2),
    "recurrence": lambda: op.GRU(
        Input(3, "n", 2),
        weight(2, 15, 2),
        weight(2, 15, 5, fan_in=5),
        hidden_size=5,
        direction="bidirectional",
    ),
    "elimination": lambda: op.Det(Input("n", 3, 3)),
}
