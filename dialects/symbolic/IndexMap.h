// Shapes, and maps from the indices of one shape to the indices of another.
//
// A map has one expression for each dimension of its source, in terms of the result's indices.
// Reading [2, 6] as [2, 3, 2] is [i0, 2 * i1 + i2]; transposing is [i1, i0]; broadcasting a row to
// a matrix is [i1]; every second element from the fifth is [2 * i0 + 4].

#pragma once

#include "dialects/symbolic/Expr.h"

namespace corbel {

using Shape = llvm::SmallVector<Expr, 4>;
using ShapeRef = llvm::ArrayRef<Expr>;
/// A position in a tensor, or an index map.
using Index = llvm::SmallVector<Expr, 4>;
using IndexRef = llvm::ArrayRef<Expr>;

Expr product(ShapeRef shape);

/// [i0, i1, ...], each ranging over its dimension of `shape`.
Index identityMap(ShapeRef shape);
/// The position that `map` gives for `index`, which may itself be a map.
Index applyMap(IndexRef map, IndexRef index);

inline bool dependsOn(IndexRef list, Expr variable) {
  return llvm::any_of(list, [&](Expr e) { return e.dependsOn(variable); });
}

/// The row-major offset of `index`, and its inverse.
Expr linearize(IndexRef index, ShapeRef shape);
Index delinearize(Expr offset, ShapeRef shape);

/// The linear function of the index in a fixed `shape` that gives each row-major element, if any.
std::optional<Expr> asProgression(ShapeRef shape, llvm::function_ref<Expr(int64_t)> elementAt);

/// Whether `map` visits its source in row-major order, whole: it is a reshape.
bool isReshapeMap(IndexRef map, ShapeRef source, ShapeRef result);
/// If `map` only transposes, the source dimension of each result dimension.
std::optional<llvm::SmallVector<int64_t>> asPermutation(IndexRef map, ShapeRef source,
                                                        ShapeRef result);
/// If `map` is a reshape and a transposition, in either order, the map that undoes it.
std::optional<Index> invertMap(IndexRef map, ShapeRef source, ShapeRef result);

/// `values[order[0]], values[order[1]], ...`
template <typename Range> auto permute(const Range &values, llvm::ArrayRef<int64_t> order) {
  llvm::SmallVector<std::remove_cvref_t<decltype(values[0])>, 4> result;
  for (int64_t position : order)
    result.push_back(values[position]);
  return result;
}

/// The numbers below `rank` that are not in `axes`, ascending.
llvm::SmallVector<int64_t> otherAxes(llvm::ArrayRef<int64_t> axes, int64_t rank);

/// An index that has `chosen` on the ascending `axes`, and `others` on the rest.
Index interleave(llvm::ArrayRef<int64_t> axes, IndexRef chosen, IndexRef others);

} // namespace corbel
