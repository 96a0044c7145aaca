// Sequences, as lists during import or as a pair of tensors at run time.

#include "compiler/import/Sequence.h"

#include "compiler/import/ElementTypes.h"

namespace corbel::importer {

/// A row has the offset and the rank, and then the sizes.
constexpr int64_t maxStoredRank = Sequence::rowLength - 2;

static Index describe(Expr offset, ShapeRef shape) {
  check(shape.size() <= maxStoredRank,
        "a tensor in a sequence that is built at run time has {0} dimensions; the limit is {1}",
        shape.size(), maxStoredRank);
  Index row{offset, int64_t(shape.size())};
  llvm::append_range(row, shape);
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

Sequence Sequence::rowsOf(Tensor whole) {
  Sequence sequence(whole.builder(), whole.type());
  sequence.whole = whole;
  sequence.common = Pattern::of(whole.shape().drop_front());
  return sequence;
}

Expr Sequence::length() const {
  if (whole)
    return whole.size(0);
  return isList() ? int64_t(items.size()) : floorDiv(layout.size(0), rowLength);
}

Pattern Sequence::pattern() const {
  Pattern all = isList() ? Pattern{.isEmpty = true} : common;
  for (Tensor item : items)
    all = all.join(Pattern::of(item.shape()));
  return all;
}

std::pair<Tensor, Tensor> Sequence::stored() const {
  if (layout)
    return {elements, layout};
  // Once, rather than in each iteration of a loop that reads it.
  mlir::OpBuilder::InsertionGuard guard(*builder);
  builder->setInsertionPointToEnd(builder->homeOf(whole ? llvm::ArrayRef(whole) : items));
  if (whole) {
    ShapeRef shape = whole.shape().drop_front();
    Shape table{length(), rowLength};
    Index index = identityMap(table);
    Tensor offsets = builder->iota(index[0] * product(shape) * (1 - min(index[1], 1)), table);
    return {whole.merge(0, whole.rank()),
            (builder->integers(describe(0, shape), {rowLength}) + offsets).merge(0, 2)};
  }
  Tensors parts{builder->splat(0, elementType, {0})};
  Index table;
  Expr total = 0;
  for (Tensor item : items) {
    llvm::append_range(table, describe(total, item.shape()));
    total += parts.emplace_back(item.reshape(product(item.shape()))).size(0);
  }
  return {importer::concat(parts, 0), builder->integers(table, {int64_t(table.size())})};
}

Sequence Sequence::editableAt(Expr position) const {
  if (isList() && position.isConstant())
    return *this;
  if (whole && position.isConstant() && length().isConstant() &&
      length().offset() <= maxListedItems)
    return {*builder, type(), llvm::map_to_vector(llvm::seq(length().offset()), [&](int64_t row) {
              return at(row);
            })};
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

Tensor Sequence::layoutRows(Expr first, Expr count) const {
  return layout.slice(0, first * rowLength, count * rowLength);
}

Tensor Sequence::at(Expr position) const {
  position = locate(position, length() - 1);
  if (whole)
    return whole.slice(0, position, 1).reshape(whole.shape().drop_front());
  if (isList())
    return position.isConstant() ? items[position.offset()] : editableAt(position).at(position);
  if (!common.sizes)
    fail("the rank of the sequence's tensors is unknown; declare their shape in the model");
  auto rank = int64_t(common.sizes->size());
  check(rank <= maxStoredRank, "the sequence's tensors have {0} dimensions; the limit is {1}", rank,
        maxStoredRank);
  Index row = builder->read(layoutRows(position, 1).slice(0, 0, 2 + rank), Expr::anySize, "item");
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
  if (!layout)
    return editableAt(position).insert(position, item);
  Tensor row = builder->integers(describe(elements.size(0), item.shape()), {rowLength});
  Tensor table =
      position == length()
          ? append(layout, row)
          : importer::concat(
                {layoutRows(0, position), row, layoutRows(position, length() - position)}, 0);
  return {append(elements, item), table, common.join(Pattern::of(item.shape()))};
}

Sequence Sequence::erase(Expr position) const {
  position = locate(position, length() - 1);
  if (isList() && position.isConstant()) {
    Sequence shorter = *this;
    shorter.items.erase(shorter.items.begin() + position.offset());
    return shorter;
  }
  if (!layout)
    return editableAt(position).erase(position);
  return {elements,
          importer::concat(
              {layoutRows(0, position), layoutRows(position + 1, length() - position - 1)}, 0),
          common};
}

Tensor Sequence::concat(int64_t axis, bool stacks) const {
  builder->require(length() - 1, "the sequence is empty");
  auto partOf = [&](Tensor item) {
    return stacks ? item.unsqueeze(normalizeAxis(axis, item.rank() + 1)) : item;
  };
  if (isList())
    return importer::concat(llvm::map_to_vector(items, partOf), axis);
  if (whole) {
    axis = normalizeAxis(axis, whole.rank() - !stacks);
    return whole.moveAxis(0, axis).merge(axis, stacks ? 1 : 2);
  }
  Tensors joined = loop(*builder, length(), {}, [&](Expr position, llvm::ArrayRef<Tensor>) {
    return Iteration{.appended = {partOf(at(position)).moveAxis(axis, 0)}};
  });
  return joined.front().moveAxis(0, axis);
}

} // namespace corbel::importer
