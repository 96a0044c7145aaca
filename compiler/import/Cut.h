// Cuts a graph at the tensors that the user names with --outputs.

#pragma once

#include "compiler/import/onnx-ml.pb.h"

#include "llvm/ADT/ArrayRef.h"

namespace corbel::importer {

/// Makes the named tensors the graph's outputs, and removes the inputs that they do not depend on.
/// Each of `lists` is a name or, if no tensor has that name, several with commas between them.
void cutAt(onnx::GraphProto &graph, llvm::ArrayRef<std::string> lists);

} // namespace corbel::importer
