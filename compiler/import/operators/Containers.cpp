// Operators on sequences and optionals.

#include "compiler/import/Registry.h"
#include "compiler/import/Repeat.h"

namespace corbel::importer {
namespace {

Datum valueOf(const Node &node) {
  check(bool(node.datum(0)), "input 0 is missing");
  return node.datum(0);
}

Sequence sequenceOf(const Node &node) { return node.datum(0).asSequence("input 0"); }

Expr positionOf(const Node &node, size_t input, Expr fallback) {
  return node.optionalInput(input) ? only(node.symbolicInput(input, "position"), "position")
                                   : fallback;
}

Data construct(Node &node) {
  for (Tensor item : node.inputs())
    checkSameType(node.input(0), item);
  return {Sequence(node.builder, node.input(0).type(), node.inputs())};
}

/// Parts of one size, of which the last may be shorter.
Data splitEvenly(const Node &node, int64_t axis) {
  Builder &builder = node.builder;
  Tensor x = node.input(0);
  Expr size = node.optionalInput(1) ? node.shapeInput(1, "split").front() : 1;
  builder.require(size - 1, "`split` is 0");
  if (!node.optionalInput(1) && !node.flag("keepdims", true))
    return {Sequence::rowsOf(x.moveAxis(axis, 0))};
  Expr count = ceilDiv(x.size(axis), size);
  if (count * size == x.size(axis))
    return {Sequence::rowsOf(x.split(axis, {count, size}).moveAxis(axis, 0))};
  auto part = [&](Expr position) {
    return x.slice(axis, position * size, min(size, x.size(axis) - position * size));
  };
  if (!count.isConstant() || count.offset() > Sequence::maxListedItems)
    return generateSequences(builder, count,
                             [&](Expr position) { return Tensors{part(position)}; });
  return {Sequence(builder, x.type(), llvm::map_to_vector(llvm::seq(count.offset()), part))};
}

Data splitToSequence(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0), split = node.optionalInput(1);
  int64_t axis = x.axis(node.integer("axis", 0));
  if (!split || split.rank() == 0)
    return splitEvenly(node, axis);

  const char *mismatch = "the parts do not add up to axis {0} of {1}";
  if (Expr count = split.withRank(1).size(0);
      count.isConstant() && count.offset() <= Sequence::maxListedItems) {
    Tensors parts;
    Expr start = 0;
    for (Expr size : node.shapeInput(1, "split"))
      parts.push_back(x.slice(axis, std::exchange(start, start + size), size));
    builder.unify(start, x.size(axis), mismatch, axis, x);
    return {Sequence(builder, x.type(), parts)};
  }
  split = split.cast(builder.getI64Type());
  builder.unify(builder.read(split.sum(0), Expr::anySize, "split").front(), x.size(axis), mismatch,
                axis, x);
  auto addPart = [&](Expr position, llvm::ArrayRef<Datum> carried) {
    const Sequence &parts = carried[0].asSequence("the result");
    Tensor start = carried[1].tensor, size = split.slice(0, position, 1);
    Index span = builder.read(concat({start, size}, 0), Expr::anySize, "split");
    builder.require(x.size(axis) - span[0] - span[1], mismatch, axis, x);
    return Round{{parts.insert(parts.length(), x.slice(axis, span[0], span[1])), start + size}};
  };
  return {
      repeat(builder, split.size(0), {Sequence(builder, x.type()), builder.iota(0, {1})}, addPart)
          .front()};
}

Data mapSequences(Node &node) {
  Expr length = sequenceOf(node).length();
  for (const Datum &input : node.data())
    if (input.sequence)
      length =
          node.builder.unify(length, input.sequence->length(), "the sequences differ in length");
  return generateSequences(node.builder, length, [&](Expr position) {
    Data arguments;
    for (const Datum &input : node.data())
      arguments.push_back(input.sequence ? input.sequence->at(position) : input.tensor);
    return llvm::map_to_vector(node.inlineGraph("body", arguments),
                               [](const Datum &item) { return item.asTensor("an item"); });
  });
}

Data makeOptional(Node &node) {
  Datum datum = node.datum(0);
  if (!datum)
    return {node.form("type").absent(node.builder)};
  datum.presence = node.builder.splat(1, node.builder.getI1Type());
  return {datum};
}

Tensor hasElement(Node &node) {
  Datum datum = node.datum(0);
  return datum.presence ? datum.presence
                        : node.builder.splat(bool(datum), node.builder.getI1Type());
}

Data getElement(Node &node) {
  Datum datum = valueOf(node);
  if (Tensor presence = std::exchange(datum.presence, {}))
    node.builder.require(node.builder.read(presence, {0, 1}, "presence").front() - 1,
                         "the optional has no value");
  return {datum};
}

} // namespace

void addContainers(Registry &registry) {
  registry.addGeneral("Identity", 1, [](Node &node) { return Data{valueOf(node)}; });
  registry.addGeneral("SequenceEmpty", 11, [](Node &node) {
    return Data{Sequence(node.builder, node.type("dtype", node.builder.getF32Type()))};
  });
  registry.addGeneral("SequenceConstruct", 11, construct);
  registry.add("SequenceLength", 11,
               [](Node &node) { return node.builder.iota(sequenceOf(node).length()); });
  registry.add("SequenceAt", 11, [](Node &node) {
    return sequenceOf(node).at(only(node.symbolicInput(1, "position"), "position"));
  });
  registry.addGeneral("SequenceInsert", 11, [](Node &node) {
    Sequence sequence = sequenceOf(node);
    return Data{sequence.insert(positionOf(node, 2, sequence.length()), node.input(1))};
  });
  registry.addGeneral("SequenceErase", 11, [](Node &node) {
    return Data{sequenceOf(node).erase(positionOf(node, 1, -1))};
  });
  registry.addGeneral("SplitToSequence", 11, splitToSequence);
  registry.add("ConcatFromSequence", 11, [](Node &node) {
    return sequenceOf(node).concat(node.integer("axis"), node.flag("new_axis"));
  });
  registry.addGeneral("SequenceMap", 17, mapSequences);
  registry.addGeneral("Optional", 15, makeOptional);
  registry.add("OptionalHasElement", 15, hasElement);
  registry.addGeneral("OptionalGetElement", 15, getElement);
}

} // namespace corbel::importer
