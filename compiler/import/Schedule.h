// The order in which to build the nodes of a graph or a function.

#pragma once

#include "compiler/import/onnx-ml.pb.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace corbel::importer {

/// The graph's inputs and initializers, and the results of its nodes.
llvm::DenseSet<llvm::StringRef> definedIn(const onnx::GraphProto &graph);

/// The node's inputs, and what its subgraphs read from outside themselves.
llvm::SmallVector<llvm::StringRef> readBy(const onnx::NodeProto &node);

/// The positions of the nodes that the outputs depend on, each after those whose results it reads.
/// Nodes that are in order stay in it. Fails on a cycle, and on a tensor that is defined twice.
std::vector<int> schedule(const onnx::GraphProto &graph);
std::vector<int> schedule(const onnx::FunctionProto &function);

/// The graph's outputs, and all that they depend on.
llvm::DenseSet<llvm::StringRef> neededTensors(const onnx::GraphProto &graph);

/// The node's name, or "OpType_N" if it has none.
std::string nameOf(const onnx::NodeProto &node, int position);

} // namespace corbel::importer
