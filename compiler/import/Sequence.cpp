// Sequences, as lists during import or as a pair of tensors at run time.

#include "compiler/import/Sequence.h"

#include "compiler/import/ElementTypes.h"

namespace corbel::importer {

/// A row has the offset and the rank, and then the sizes.
constexpr int64_t maxStoredRank = Sequence::rowLength - 2;

static Index describe(Expr offset, Tensor item) {
  check(item.rank() <= maxStoredRank,
        "a tensor in a sequence that is built at run time has {0} dimensions; the limit is {1}",
        item.rank(), maxStoredRank);
  Index row{offset, item.rank()};
  llvm::append_range(row, item.shape());
  row.resize(Sequence::rowLength, 1);
  return row;
}

Pattern Pattern::of(ShapeRef shape) {
  return {.sizes = llvm::map_to_vector(
              shape, [](Expr size) { return size.asConstant().value_or(anySize); })};
}

Pattern Pattern::join(const Pattern &other) const {
  if (isEmpty || other.isEmpty)
    return isEmpty ? other : *this;
  Pattern both = sizes ? *this : other;
  if (!both.sizes)
    return both;
  bool haveOneRank = sizes && other.sizes && sizes->size() == other.sizes->size();
  for (auto [axis, size] : llvm::enumerate(*both.sizes))
    if (!haveOneRank || size != (*other.sizes)[axis])
      size = anySize;
  return both;
}

Sequence::Sequence(Builder &builder, mlir::Type type, llvm::ArrayRef<Tensor> items)
    : builder(&builder), elementType(type), items(items) {}

Sequence::Sequence(Tensor elements, Tensor layout, Pattern pattern)
    : builder(&elements.builder()), elementType(elements.type()), elements(elements),
      layout(layout), common(std::move(pattern)) {}

Expr Sequence::length() const {
  return isList() ? int64_t(items.size()) : floorDiv(layout.size(0), rowLength);
}

Pattern Sequence::pattern() const {
  Pattern all = isList() ? Pattern{.isEmpty = true} : common;
  for (Tensor item : items)
    all = all.join(Pattern::of(item.shape()));
  return all;
}

std::pair<Tensor, Tensor> Sequence::stored() const {
  if (!isList())
    return {elements, layout};
  Tensors parts{builder->splat(0, elementType, {0})};
  Index table;
  Expr total = 0;
  for (Tensor item : items) {
    llvm::append_range(table, describe(total, item));
    total += parts.emplace_back(item.reshape(product(item.shape()))).size(0);
  }
  return {importer::concat(parts, 0), builder->integers(table, {int64_t(table.size())})};
}

Sequence Sequence::asStored() const {
  auto [allElements, table] = stored();
  return {allElements, table, pattern()};
}

Expr Sequence::locate(Expr position, Expr last) const {
  const char *cause = "the position {0} is out of range for a sequence of length {1}";
  builder->require(position + length(), cause, position, length());
  Expr located = position + length() * builder->known.less(position, 0);
  builder->require(last - located, cause, position, length());
  return located;
}

Tensor Sequence::rows(Expr first, Expr count) const {
  return layout.slice(0, first * rowLength, count * rowLength);
}

Tensor Sequence::at(Expr position) const {
  position = locate(position, length() - 1);
  if (isList())
    return position.isConstant() ? items[position.offset()] : asStored().at(position);
  if (!common.sizes)
    fail("the rank of the sequence's tensors is unknown; declare their shape in the model");
  auto rank = int64_t(common.sizes->size());
  check(rank <= maxStoredRank, "the sequence's tensors have {0} dimensions; the limit is {1}", rank,
        maxStoredRank);
  Index row = builder->read(rows(position, 1).slice(0, 0, 2 + rank), Expr::anySize, "item");
  builder->unify(row[1], rank, "a tensor of the sequence does not have {0} dimensions", rank);
  Shape shape(IndexRef(row).drop_front(2));
  for (auto [size, expected] : llvm::zip_equal(shape, *common.sizes))
    if (expected != Pattern::anySize)
      size =
          builder->unify(size, expected, "a tensor of the sequence lacks the size {0}", expected);
  return elements.view(shape, row[0] + linearize(identityMap(shape), shape));
}

Sequence Sequence::insert(Expr position, Tensor item) const {
  check(item.type() == type(), "the sequence holds {0}, not {1}", nameOf(type()),
        nameOf(item.type()));
  position = locate(position, length());
  if (isList() && position.isConstant()) {
    Sequence longer = *this;
    longer.items.insert(longer.items.begin() + position.offset(), item);
    return longer;
  }
  if (isList())
    return asStored().insert(position, item);
  Tensor row = builder->integers(describe(elements.size(0), item), {rowLength});
  Tensor table =
      position == length()
          ? append(layout, row)
          : importer::concat({rows(0, position), row, rows(position, length() - position)}, 0);
  return {append(elements, item), table, common.join(Pattern::of(item.shape()))};
}

Sequence Sequence::erase(Expr position) const {
  position = locate(position, length() - 1);
  if (isList() && position.isConstant()) {
    Sequence shorter = *this;
    shorter.items.erase(shorter.items.begin() + position.offset());
    return shorter;
  }
  if (isList())
    return asStored().erase(position);
  return {elements,
          importer::concat({rows(0, position), rows(position + 1, length() - position - 1)}, 0),
          common};
}

Tensor Sequence::concat(int64_t axis, bool stacks) const {
  builder->require(length() - 1, "the sequence is empty");
  auto partOf = [&](Tensor item) {
    return stacks ? item.unsqueeze(normalizeAxis(axis, item.rank() + 1)) : item;
  };
  if (isList())
    return importer::concat(llvm::map_to_vector(items, partOf), axis);
  Tensors joined = loop(*builder, length(), {}, [&](Expr position, llvm::ArrayRef<Tensor>) {
    return Iteration{.appended = {partOf(at(position)).moveAxis(axis, 0)}};
  });
  return joined.front().moveAxis(0, axis);
}

} // namespace corbel::importer
