"""`import corbel as ort`, beside the real ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import corbel
import corbel.backend

FEEDS = {"x": np.float32([[1, 2, 3, 4]]), "scale": np.float32([[2]])}


def same_in_both(program):
    ours, theirs = program(corbel), program(onnxruntime)
    np.testing.assert_equal(ours, theirs)


def test_a_usual_program(dense):
    def program(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(str(dense), options, providers=["CPUExecutionProvider"])
        about = session.get_modelmeta()
        return [
            [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()],
            (about.producer_name, about.graph_name, about.version, about.custom_metadata_map),
            session.get_providers(),
            session.run(None, FEEDS),
            session.run(["total", "y"], FEEDS, ort.RunOptions()),
        ]

    same_in_both(program)


def test_io_binding(dense):
    def program(ort):
        session, y = ort.InferenceSession(dense.read_bytes()), np.zeros((1, 3), np.float32)
        binding = session.io_binding()
        binding.bind_cpu_input("x", FEEDS["x"])
        binding.bind_ortvalue_input("scale", ort.OrtValue.ortvalue_from_numpy(FEEDS["scale"]))
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        binding.bind_output("total")
        session.run_with_iobinding(binding)
        return y, binding.copy_outputs_to_cpu()

    same_in_both(program)


def test_inputs_that_the_declaration_does_not_cover(write_model):
    """Sizes of one name that differ, an initializer that is fed, and an input of no known rank."""
    path = write_model("""g (float[n] a, float[n] b, float[1] w) => (float[?] y)
        <float[1] w = {2}> { y = Concat<axis = 0>(a, b, w) }""")
    one, two = np.float32([1]), np.float32([3, 4])
    for feeds in {"a": one, "b": one}, {"a": one, "b": two}, {"a": two, "b": two, "w": one}:
        same_in_both(lambda ort, feeds=feeds: ort.InferenceSession(path).run(None, feeds))
    path = write_model("g (float[] x) => (float[] y) { y = Neg(x) }")
    same_in_both(lambda ort: ort.InferenceSession(path).run(None, {"x": FEEDS["x"]}))


def test_a_missing_provider_falls_back_with_a_warning(dense):
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider is not available"):
        session = corbel.InferenceSession(dense, providers=["CoreMLExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_a_provider_chooses_the_device(dense):
    session = corbel.InferenceSession(dense, providers=[("OpenCLExecutionProvider", {})])
    assert session._model.device.startswith("opencl")
    assert session.run(["total"], FEEDS) == [120]


def test_keywords(dense):
    options = corbel.SessionOptions()
    options.intra_op_num_threads = -1
    assert corbel.InferenceSession(dense, options, threads=3)._model.threads == 3
    assert corbel.InferenceSession(dense, options, device="npu-sim").run("total", FEEDS) == [120]
    with pytest.warns(UserWarning, match="precison"):
        corbel.InferenceSession(dense, precison="bf16")


def test_errors_have_their_usual_types(dense):
    errors = corbel.capi.onnxruntime_pybind11_state
    with pytest.raises(errors.InvalidArgument, match='"x"'):
        corbel.InferenceSession(dense).run(None, {**FEEDS, "x": np.zeros((1, 5), np.float32)})
    with pytest.raises(errors.NoSuchFile):
        corbel.InferenceSession(dense.with_name("absent.onnx"))
    with pytest.raises(errors.InvalidProtobuf):
        corbel.InferenceSession(b"version https://git-lfs.github.com/spec/v1")


def test_profiling(dense):
    options = corbel.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(dense.parent / "profile")
    session = corbel.InferenceSession(dense, options)
    session.run(None, FEEDS)
    events = json.loads(Path(session.end_profiling()).read_text())
    assert {event["cat"] for event in events} == {"Session", "Node"}


def test_onnx_backend(dense):
    assert corbel.backend.supports_device("CPU")
    assert corbel.backend.prepare(onnx.load(dense)).run(list(FEEDS.values()))["total"] == 120
    node = onnx.helper.make_node("Relu", ["x"], ["y"])
    assert corbel.backend.run_node(node, [np.float32([-1, 2])])[0].tolist() == [0, 2]


def test_compile_options_add_to_the_sessions(dense):
    options = corbel.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = corbel.InferenceSession(dense, options, dims={}, shapes=None)
    assert session.get_inputs()[0].shape == [2, 4]
