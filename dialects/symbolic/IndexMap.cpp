// Building, composing and recognising index maps.

#include "dialects/symbolic/IndexMap.h"

using namespace llvm;

namespace corbel {

Expr product(ShapeRef shape) {
  Expr result = 1;
  for (Expr size : shape)
    result *= size;
  return result;
}

Index identityMap(ShapeRef shape) {
  Index map;
  for (auto [axis, size] : enumerate(shape))
    map.push_back(Expr::index(axis, size));
  return map;
}

Index applyMap(IndexRef map, IndexRef index) {
  return map_to_vector<4>(map, [&](Expr e) { return recombine(e.at(index)); });
}

Expr linearize(IndexRef index, ShapeRef shape) {
  Expr offset = 0;
  for (auto [position, size] : zip_equal(index, shape))
    offset = recombine(offset * size + position);
  return offset;
}

Index delinearize(Expr offset, ShapeRef shape) {
  Index index(shape.size(), 0);
  // The outermost dimension that is not 1 takes whatever is left, with no remainder to compute.
  size_t outermost = find_if(shape, [](Expr size) { return size != 1; }) - shape.begin();
  for (size_t axis = shape.size(); axis-- > outermost;) {
    index[axis] = axis == outermost ? offset : mod(offset, shape[axis]);
    offset = floorDiv(offset, shape[axis]);
  }
  return index;
}

std::optional<Expr> asProgression(ShapeRef shape, llvm::function_ref<Expr(int64_t)> elementAt) {
  if (llvm::is_contained(shape, Expr(0)))
    return 0;
  // Outwards from the last axis, each slab must be the one before it plus a step.
  Expr formula = elementAt(0);
  int64_t slab = 1;
  for (size_t axis = shape.size(); axis-- > 0; slab *= shape[axis].offset()) {
    Expr step = shape[axis] == 1 ? 0 : elementAt(slab) - elementAt(0);
    for (int64_t position = slab; position < slab * shape[axis].offset(); ++position)
      if (elementAt(position) - elementAt(position - slab) != step)
        return std::nullopt;
    formula += step * Expr::index(axis, shape[axis]);
  }
  return formula;
}

bool isReshapeMap(IndexRef map, ShapeRef source, ShapeRef result) {
  return product(source) == product(result) &&
         linearize(map, source) == linearize(identityMap(result), result);
}

std::optional<SmallVector<int64_t>> asPermutation(IndexRef map, ShapeRef source, ShapeRef result) {
  if (source.size() != result.size())
    return std::nullopt;
  SmallVector<int64_t> order;
  for (auto [index, size] : zip(identityMap(result), result)) {
    auto axes = seq<int64_t>(int64_t(source.size()));
    auto match = find_if(axes, [&](int64_t axis) {
      return map[axis] == index && source[axis] == size && !is_contained(order, axis);
    });
    if (match == axes.end())
      return std::nullopt;
    order.push_back(*match);
  }
  return order;
}

/// Inverts a transposition followed by a reshape.
static std::optional<Index> invertMerge(IndexRef map, ShapeRef source, ShapeRef result) {
  // Order the source's dimensions by the digit of the result's offset that each of them is.
  Expr rest = linearize(identityMap(result), result);
  SmallVector<int64_t> order, open = otherAxes({}, int64_t(source.size()));
  while (!open.empty()) {
    auto *next = find_if(open, [&](int64_t axis) { return map[axis] == mod(rest, source[axis]); });
    if (next == open.end())
      next = find_if(open, [&](int64_t axis) { return map[axis] == rest; });
    if (next == open.end())
      return std::nullopt;
    order.insert(order.begin(), *next);
    rest = floorDiv(rest, source[*next]);
    open.erase(next);
  }
  return delinearize(linearize(permute(identityMap(source), order), permute(source, order)),
                     result);
}

/// Inverts a reshape followed by a transposition.
static std::optional<Index> invertSplit(IndexRef map, ShapeRef source, ShapeRef result) {
  // Order the result's dimensions by their stride in the source; they must tile it exactly.
  Expr offset = linearize(map, source), stride = 1;
  Index indices = identityMap(result);
  SmallVector<int64_t> order;
  while (offset != 0) {
    auto *next =
        find_if(indices, [&](Expr i) { return i != 0 && offset.strideAlong(i) == stride; });
    if (next == indices.end())
      return std::nullopt;
    order.insert(order.begin(), next - indices.begin());
    offset = offset - *next * stride;
    stride *= result[order.front()];
  }
  if (stride != product(source))
    return std::nullopt;
  Index digits = delinearize(linearize(identityMap(source), source), permute(result, order));
  Index inverse(result.size(), 0);
  for (auto [axis, digit] : zip(order, digits))
    inverse[axis] = digit;
  return inverse;
}

std::optional<Index> invertMap(IndexRef map, ShapeRef source, ShapeRef result) {
  if (product(source) != product(result) || product(source) == 0)
    return std::nullopt;
  std::optional<Index> inverse = invertSplit(map, source, result);
  return inverse ? inverse : invertMerge(map, source, result);
}

SmallVector<int64_t> otherAxes(ArrayRef<int64_t> axes, int64_t rank) {
  return filter_to_vector<6>(seq<int64_t>(rank),
                             [&](int64_t axis) { return !is_contained(axes, axis); });
}

Index interleave(ArrayRef<int64_t> axes, IndexRef chosen, IndexRef others) {
  Index index(others);
  for (auto [axis, position] : zip_equal(axes, chosen))
    index.insert(index.begin() + axis, position);
  return index;
}

} // namespace corbel
