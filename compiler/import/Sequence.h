// ONNX's sequences of tensors.
//
// A sequence is a list that exists only during import, or the rows of one tensor, for as long as it
// can be. Otherwise it is stored as two vectors: the elements of all its tensors, and a layout,
// with a row for each tensor that says where it starts, its rank and its sizes. Adding to the end
// of that costs only what is added.

#pragma once

#include "compiler/import/Flow.h"

namespace corbel::importer {

/// What the tensors of a stored sequence have in common. Reading one checks it against this.
struct Pattern {
  static constexpr int64_t anySize = -1;

  static Pattern of(ShapeRef shape);
  /// What both have in common. Of two ranks, it keeps the first.
  Pattern join(const Pattern &other) const;
  bool operator==(const Pattern &) const = default;

  /// Whether there cannot be any tensor.
  bool isEmpty = false;
  /// Missing if the rank is unknown.
  std::optional<Integers> sizes;
};

class Sequence {
public:
  /// The layout's rows have this many entries.
  static constexpr int64_t rowLength = 10;
  /// A longer sequence is not made into a list, so that it costs no more to compile.
  static constexpr int64_t maxListedItems = 1024;

  Sequence(Builder &builder, mlir::Type type, llvm::ArrayRef<Tensor> items = {});
  Sequence(Tensor elements, Tensor layout, Pattern pattern);
  /// The slices of `whole` along its first axis, which they lack.
  static Sequence rowsOf(Tensor whole);

  mlir::Type type() const { return elementType; }
  Expr length() const;
  Pattern pattern() const;
  /// The elements and the layout.
  std::pair<Tensor, Tensor> stored() const;

  /// A negative position counts from the end.
  Tensor at(Expr position) const;
  Sequence insert(Expr position, Tensor item) const;
  Sequence erase(Expr position) const;
  /// Joins the tensors along `axis`, which is a new one if `stacks`.
  Tensor concat(int64_t axis, bool stacks) const;

private:
  bool isList() const { return !layout && !whole; }
  /// A list if that can be changed at `position`, and else the stored form.
  Sequence editableAt(Expr position) const;
  /// `position`, counted from the front and checked to be at most `last`.
  Expr locate(Expr position, Expr last) const;
  Tensor layoutRows(Expr first, Expr count) const;

  Builder *builder;
  mlir::Type elementType;
  Tensors items;
  Tensor whole;
  Tensor elements, layout;
  Pattern common;
};

} // namespace corbel::importer
