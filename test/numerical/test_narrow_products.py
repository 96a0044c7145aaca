"""Each way in which a CPU multiplies groups of bytes or bfloats. None is left to the sampling."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from graphs import Input, integers, op
from harness import CONFIGURATIONS, Harness

NAMED = {configuration.name: configuration for configuration in CONFIGURATIONS}
WAYS = [
    NAMED["arm"],
    NAMED["arm_dot"],
    NAMED["wide"],
    # Whatever the processor has: vpdpbusd and vdpbf16ps, if those.
    NAMED["cpu"],
    NAMED["sse2"],
    replace(
        NAMED["wide"], name="vnni", compile_flags="--target x86-64-v4+vnni --instructions x86-64-v3"
    ),
    replace(NAMED["sse2"], name="signed", compile_flags="--target aarch64 --instructions x86-64"),
]


@pytest.fixture(params=WAYS, ids=lambda configuration: configuration.name)
def way(request, tmp_path):
    if obstacle := request.param.obstacle():
        pytest.skip(obstacle)
    return Harness(request.param, tmp_path)


def extremes(dtype):
    """Mostly the least and greatest codes, whose sums would saturate in 16 bits."""
    limits = np.iinfo(dtype)
    return lambda shape: integers(-512, 512)(shape).clip(limits.min, limits.max).astype(dtype)


def test_bytes_are_exact(way):
    w, filters = extremes(np.int8)((70, 21)), extremes(np.int8)((10, 3, 3, 3))
    a = Input("m", 70, dtype=np.uint8, values=extremes(np.uint8))
    image = Input(1, 6, 5, 4, dtype=np.uint8, values=extremes(np.uint8))

    def oracle(a, image):
        padded = np.pad(image.astype(np.int32), [(0, 0), (0, 0), (1, 1), (1, 1)])
        patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
        groups = patches.reshape(2, 3, 5, 4, 3, 3), filters.reshape(2, 5, 3, 3, 3)
        return [
            a.astype(np.int32) @ w,
            np.einsum("gchwij,gmcij->gmhw", *groups).reshape(1, 10, 5, 4),
        ]

    convolved = op.ConvInteger(image, filters, group=2, pads=[1] * 4)
    way.check([op.MatMulInteger(a, w), convolved], oracle, m=[13])


def test_bfloats(way):
    """Small whole numbers, so that every sum is exact and a misplaced term shows."""

    def whole(shape):
        return integers(-2, 3)(shape).astype(ml_dtypes.bfloat16)

    w = whole((45, 19))
    a, b, c = (
        Input(*dims, dtype=w.dtype, values=whole) for dims in [("m", 45), (7, "k"), ("k", 9)]
    )
    way.check(
        [op.Cast(a @ w, to=1), op.Cast(b @ c, to=1)],
        lambda a, b, c: [np.float32(a) @ np.float32(w), np.float32(b) @ np.float32(c)],
        m=[1, 13],
        k=[3, 22],
    )
