"""NonMaxSuppression, against ONNX Runtime."""

import numpy as np
import pytest

from graphs import Input, integers, op


@pytest.mark.parametrize(("is_centred", "least_score"), [(0, None), (0, [0.0]), (1, [-2.0])])
def test_non_max_suppression(check, is_centred, least_score):
    # Small integers make ties, empty boxes and overlaps of exactly the threshold.
    boxes = Input("batch", "n", 4, values=integers(0, 12))
    scores = Input("batch", "classes", "n", values=integers(-5, 6))
    limit = Input(1, dtype=np.int64, values=integers(20, 200))
    thresholds = [np.float32([0.25]), least_score and np.float32(least_score)]
    check(
        op.NonMaxSuppression(boxes, scores, limit, *thresholds, center_point_box=is_centred),
        batch=[1, 2, 3],
        classes=[1, 3, 2],
        n=[1, 7, 500],
    )


def test_selected_boxes_feed_kernels(check):
    boxes, scores = Input(1, "n", 4), Input(1, 2, "n")
    selected = op.NonMaxSuppression(
        boxes, scores, np.array([2**62]), np.float32([0.5]), np.float32([1.5])
    )
    check(op.Gather(boxes, op.Gather(selected, 2, axis=1), axis=1) * 2.0, n=[1, 300])


def test_nothing_to_select(check):
    boxes, scores = Input("batch", "n", 4), Input("batch", 2, "n")
    none = np.zeros((0, 3), np.int64)
    check(op.NonMaxSuppression(boxes, scores), lambda *_: none, batch=[1], n=[5])
    check(
        op.NonMaxSuppression(boxes, scores, np.array([3])), lambda *_: none, batch=[0, 1], n=[5, 0]
    )
