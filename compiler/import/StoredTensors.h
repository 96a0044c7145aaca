// The tensors that a model stores, in each of ONNX's encodings.

#pragma once

#include "compiler/constants/Evaluate.h"
#include "compiler/import/ModelFile.h"

namespace corbel::importer {

/// Raw and external data stay where they are, unread.
HostTensor readTensor(mlir::MLIRContext *context, ModelFile &file, const onnx::TensorProto &proto);

/// The dense form of a sparse tensor.
HostTensor readTensor(mlir::MLIRContext *context, ModelFile &file,
                      const onnx::SparseTensorProto &proto);

} // namespace corbel::importer
