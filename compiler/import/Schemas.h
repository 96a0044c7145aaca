// Checks a node against ONNX's definition of its operator.

#pragma once

#include "compiler/import/onnx-ml.pb.h"

namespace corbel::importer {

/// Fails if a node of the default domain has an input, an output or an attribute that its operator
/// lacks in `opset`. An operator would ignore it, and compute something else than was meant.
/// Also fails if an If lacks a branch that gives all its outputs.
void checkAgainstSchema(const onnx::NodeProto &node, int64_t opset);

} // namespace corbel::importer
