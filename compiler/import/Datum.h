// Any of ONNX's values: a tensor or a sequence, or an optional one of either. Ifs, loops and the
// model's signature carry only tensors, so there a value is a few of them, in some form.

#pragma once

#include "compiler/import/Sequence.h"

namespace onnx {
class TypeProto;
} // namespace onnx

namespace corbel::importer {

/// Null for an operand that is left out.
struct Datum {
  Datum(Tensor tensor = {}) : tensor(tensor) {}
  Datum(Sequence sequence) : sequence(std::move(sequence)) {}

  explicit operator bool() const { return tensor || sequence; }
  /// These fail if it is anything else. `role` names it in the error.
  Tensor asTensor(llvm::StringRef role) const;
  const Sequence &asSequence(llvm::StringRef role) const;

  Tensor tensor;
  std::optional<Sequence> sequence;
  /// For an optional, a boolean: whether it has a value. If not, the rest is a placeholder.
  Tensor presence;
};

using Data = llvm::SmallVector<Datum, 0>;

/// All that is fixed about a value, other than a tensor's sizes.
struct Form {
  static Form of(const Datum &datum);
  static Form of(mlir::MLIRContext *context, const onnx::TypeProto &declared);
  /// A form that fits the values of both, if there is one.
  std::optional<Form> join(const Form &other) const;
  bool operator==(const Form &) const = default;
  /// For messages.
  std::string str() const;

  /// An optional of this form that has no value.
  Datum absent(Builder &builder) const;
  /// Appends the tensors that stand for `datum`, which fits this form.
  void flatten(const Datum &datum, Tensors &parts) const;
  /// The reverse, which drops what it uses from the front of `parts`.
  Datum assemble(llvm::ArrayRef<Tensor> &parts) const;

  mlir::Type type;
  bool isOptional = false;
  bool isSequence = false;
  /// For a tensor only the rank matters, and it is empty for an optional that never has a value.
  Pattern pattern;
};

using Forms = llvm::SmallVector<Form, 0>;

Tensors flattenAll(llvm::ArrayRef<Form> forms, llvm::ArrayRef<Datum> data);
/// Tensors beyond those that the forms take stand for themselves.
Data assembleAll(llvm::ArrayRef<Form> forms, llvm::ArrayRef<Tensor> parts);

} // namespace corbel::importer
