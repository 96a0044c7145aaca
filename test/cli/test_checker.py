"""`tools/dev check`, and the comparison that every numerical test relies on, can fail."""

import numpy as np
import onnx
import pytest

from devtools.check import check
from devtools.compare import mismatch
from devtools.tally import Tally

ONE = np.float32([1])


@pytest.mark.parametrize(
    ("actual", "expected", "matches"),
    [
        (ONE * 1.001, ONE, True),
        (ONE * 1.002, ONE, False),
        (ONE * np.nan, ONE * np.nan, True),
        (ONE * np.nan, ONE, False),
        (ONE * np.inf, ONE * -np.inf, False),
        (ONE[None], ONE, False),
        (np.float64([1]), ONE, False),
        (np.array(2**60 + 1), np.array(2**60), False),
        ([ONE, ONE], [ONE, ONE], True),
        ([ONE, ONE * 2], [ONE, ONE], False),
        ([ONE], [ONE, ONE], False),
        ([ONE], ONE, False),
        (None, None, True),
        (None, [], False),
        (np.array(["é"]), np.array(["é"], object), True),
        (np.array(["e"], object), np.array(["é"], object), False),
    ],
)
def test_comparison(actual, expected, matches):
    assert (mismatch(actual, expected) is None) == matches


@pytest.mark.parametrize(
    ("last", "known", "tally"),
    [
        (30, {}, Tally(passed=1)),
        (31, {}, Tally(failed=1)),
        (31, {"case": "a reason"}, Tally(skipped=1)),
        (30, {"case": "a reason"}, Tally(failed=1)),
    ],
)
def test_outputs_and_known_failures(model, tmp_path, last, known, tally):
    data = tmp_path / "case" / "test_data_set_0"
    data.mkdir(parents=True)
    model.rename(data.parent / "model.onnx")
    for name, values in (("input_0", [1, 2, 3, 4]), ("output_0", [10, 20, last])):
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([values])), data / f"{name}.pb")
    assert check([tmp_path], [], known) == tally


@pytest.mark.parametrize(
    ("pattern", "tally"), [("EMPTY", Tally(passed=1)), ("pelican", Tally(failed=1))]
)
def test_refusals_are_matched_without_the_path(tmp_path, pattern, tally):
    case = tmp_path / "pelican"
    case.mkdir()
    (case / "model.onnx").touch()
    (case / "expect.txt").write_text(f"{pattern}\n")
    assert check([tmp_path], [], {}) == tally
