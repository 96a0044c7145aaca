// The arguments and results of the model's function.

#pragma once

#include "compiler/import/Import.h"
#include "compiler/import/Scope.h"

namespace corbel::importer {

using Inputs = llvm::SmallVector<const onnx::ValueInfoProto *>;

/// The inputs that a caller feeds. One with an initializer is a constant, unless it is given a
/// shape.
Inputs fedInputs(const onnx::GraphProto &graph, const ImportOptions &options = {});

/// Gives the builder's `main` an argument for each input that a caller feeds, or several for a
/// sequence or an optional, and defines them in `scope`.
void declareInputs(Builder &builder, Scope &scope, const onnx::GraphProto &graph,
                   const ImportOptions &options);

/// Ends `main` by returning the graph's outputs.
void returnOutputs(Builder &builder, const onnx::GraphProto &graph, llvm::ArrayRef<Datum> outputs);

} // namespace corbel::importer
