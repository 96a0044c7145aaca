"""ONNX Runtime as an oracle: its optimiser is off, so each node runs as it is written."""

import onnx
import onnxruntime


def unoptimised_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # What goes wrong is raised too.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
