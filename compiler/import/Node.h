// An ONNX node as an operator's function sees it: operands, attributes and the opset.

#pragma once

#include "compiler/import/Datum.h"

namespace onnx {
class AttributeProto;
class NodeProto;
} // namespace onnx

namespace corbel::importer {

class Scope;

/// A node's outputs. One that the node does not ask for may be null, or missing from the end.
struct Results : llvm::SmallVector<Tensor, 1> {
  using SmallVector::SmallVector;
  Results(Tensor only) : SmallVector{only} {}
};

/// Every accessor fails, with a message for the user, if the node lacks what it asks for.
class Node {
public:
  Node(Scope &scope, const onnx::NodeProto &proto);

  Builder &builder;
  /// The version of the node's domain that the model uses.
  const int64_t opset;

  Tensor input(size_t position) const;
  /// Null if the node leaves it out.
  Tensor optionalInput(size_t position) const;
  /// One or more.
  llvm::ArrayRef<Tensor> inputs() const;
  /// For operators that take more than tensors. One that is left out is null.
  Datum datum(size_t position) const;
  /// All from `first` on, none of which may be left out.
  llvm::ArrayRef<Datum> data(size_t first = 0) const;
  size_t outputCount() const;
  bool hasOutput(size_t position) const;

  /// The elements of an input. Those that depend on data are read at run time, and must then be
  /// within `range`. `role` names it in errors.
  Index symbolicInput(size_t position, llvm::StringRef role,
                      Interval range = Expr::anyOffset) const;
  /// Whether an input is left out, or its elements are numbers that are known now.
  bool isFixed(size_t position) const;
  /// The elements of an input that must be fixed.
  Integers integerInput(size_t position, llvm::StringRef role) const;
  /// Sizes, which must not be negative.
  Shape shapeInput(size_t position, llvm::StringRef role) const;
  /// A float constant is the simplest fraction that rounds to it, as 7/10 for 0.7.
  llvm::SmallVector<Fraction> fractionInput(size_t position, llvm::StringRef role) const;
  llvm::SmallVector<double> realInput(size_t position, llvm::StringRef role) const;
  /// A list that was the attribute `name` before it became an input in opset `since`.
  std::optional<Index> symbolicList(llvm::StringRef name, size_t position, int64_t since) const;
  std::optional<Integers> integerList(llvm::StringRef name, size_t position, int64_t since) const;

  /// Attributes. One without a fallback is required.
  bool has(llvm::StringRef name) const { return attributes.contains(name); }
  bool flag(llvm::StringRef name, bool fallback = false) const { return integer(name, fallback); }
  int64_t integer(llvm::StringRef name, std::optional<int64_t> fallback = {}) const;
  int64_t positive(llvm::StringRef name, std::optional<int64_t> fallback = {}) const;
  double real(llvm::StringRef name, std::optional<double> fallback = {}) const;
  llvm::StringRef text(llvm::StringRef name) const;
  Integers integers(llvm::StringRef name) const;
  llvm::SmallVector<double> reals(llvm::StringRef name) const;
  /// Exactly `count` integers, which are all `fallback` if the attribute is missing.
  Integers integers(llvm::StringRef name, size_t count, int64_t fallback) const;
  /// One of `choices`, of which the first is the default.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices) const;
  /// An element type. A null `fallback` makes it required.
  mlir::Type type(llvm::StringRef name, mlir::Type fallback = {}) const;
  /// A dense or a sparse tensor.
  Tensor tensor(llvm::StringRef name) const;
  /// A type that is more than an element type.
  Form form(llvm::StringRef name) const;
  llvm::SmallVector<llvm::StringRef> texts(llvm::StringRef name) const;
  /// Builds a subgraph in place, and returns its outputs.
  Data inlineGraph(llvm::StringRef name, llvm::ArrayRef<Datum> arguments = {}) const;
  /// As `Guesses::choose`, for this node.
  bool guess() const { return builder.guesses.choose(&proto); }

private:
  friend class Scope;
  const onnx::AttributeProto &attribute(llvm::StringRef name, int type) const;

  Scope &scope;
  const onnx::NodeProto &proto;
  Data operands;
  /// The same, with null for all but tensors.
  Tensors tensors;
  llvm::StringMap<const onnx::AttributeProto *> attributes;
};

/// The element of a list that must have exactly one.
template <typename List> auto only(const List &list, llvm::StringRef role) {
  check(list.size() == 1, "{0} must be one number, not {1}", role, list.size());
  return list.front();
}

} // namespace corbel::importer
