// Pack and Unpack: a row of digits as numbers of a few digits each, in a stream of bits.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

/// How digits make up numbers.
struct Numbers {
  explicit Numbers(const Node &node) {
    check(node.has("bits") != (node.has("radix") || node.has("group_size")),
          "give either `bits`, or `radix` and `group_size`");
    check(!node.has("bits") || node.positive("bits") <= 8, "`bits` is more than 8");
    radix = node.has("bits") ? 1 << node.positive("bits") : node.positive("radix");
    digits = node.positive("group_size", node.has("bits") ? std::optional(1) : std::nullopt);
    check(radix >= 2 && radix <= 256, "`radix` is {0}, which is not from 2 to 256", radix);
    Integers powers;
    int64_t limit = 1;
    while (int64_t(powers.size()) < digits) {
      powers.push_back(limit);
      check(!llvm::MulOverflow(limit, radix, limit), "a group's number does not fit in an int64");
    }
    bits = llvm::Log2_64_Ceil(limit);
    type = node.builder.getIntegerType(bits <= 32 ? 32 : 64, /*isSigned=*/false);
    places = node.builder.constant<int64_t>(powers, {digits}, node.builder.getI64Type()).cast(type);
  }

  int64_t radix, digits, bits;
  /// Holds a number, or a word of the stream.
  mlir::Type type;
  /// What each digit counts for.
  Tensor places;
};

Shape withLength(Tensor rows, Expr length) {
  Shape shape(rows.shape());
  shape.back() = length;
  return shape;
}

/// Joins each row's fields of `from` bits into a stream, and cuts `count` fields of `to` bits from
/// it.
Tensor recut(Tensor fields, int64_t from, int64_t to, Expr count) {
  Shape shape = withLength(fields, count);
  Index map = identityMap(shape);
  Expr first = floorDiv(map.back() * to, from), skipped = mod(map.back() * to, from);
  int64_t parts = llvm::divideCeil(from - std::gcd(from, to) + to, from);
  fields = fields.resize(-1, fields.size(-1) + parts);
  Tensor result;
  for (int64_t part : llvm::seq(parts)) {
    map.back() = first + part;
    Expr distance = part == 0 ? skipped : part * from - skipped;
    Tensor field = fields.view(shape, map),
           shift = fields.builder().iota(distance, shape).cast(fields.type());
    result = part == 0 ? field >> shift : result | field << shift;
  }
  auto spare = double(storedBits(fields.type()) - to);
  return result << spare >> spare;
}

int64_t bitsInWord(mlir::Type word) {
  check(word.isUnsignedInteger(8) || word.isUnsignedInteger(32),
        "words are uint8 or uint32, not {0}", nameOf(word));
  return storedBits(word);
}

Tensor pack(Node &node) {
  Numbers numbers(node);
  int64_t axis = node.integer("axis", -1);
  mlir::Type word = node.type("output_type", node.builder.getIntegerType(8, /*isSigned=*/false));
  int64_t wordBits = bitsInWord(word);
  Tensor rows = node.input(0).moveAxis(axis, -1).cast(numbers.type);
  Expr count = ceilDiv(rows.size(-1), numbers.digits);
  rows =
      rows.resize(-1, count * numbers.digits).split(-1, {count, numbers.digits}) * numbers.places;
  rows = rows.sum(rows.rank() - 1).merge(-2, 2);
  return recut(rows, numbers.bits, wordBits, ceilDiv(count * numbers.bits, wordBits))
      .cast(word)
      .moveAxis(-1, axis);
}

Tensor unpack(Node &node) {
  Numbers numbers(node);
  int64_t axis = node.integer("axis", -1);
  Tensor words = node.input(0).moveAxis(axis, -1);
  int64_t wordBits = bitsInWord(words.type());
  Expr length = only(node.shapeInput(1, "count"), "count"), count = ceilDiv(length, numbers.digits);
  node.builder.unify(words.size(-1), ceilDiv(count * numbers.bits, wordBits),
                     "rows of {0} words do not hold {1} codes", words.size(-1), length);
  Shape shape = withLength(words, length);
  Index map = identityMap(shape);
  Tensor place = numbers.places.view(shape, mod(map.back(), numbers.digits));
  map.back() = floorDiv(map.back(), numbers.digits);
  Tensor number = recut(words.cast(numbers.type), wordBits, numbers.bits, count).view(shape, map);
  return (number / place % double(numbers.radix))
      .cast(node.builder.getIntegerType(8, /*isSigned=*/false))
      .moveAxis(-1, axis);
}

} // namespace

void addPacking(Registry &registry) {
  registry.add("Pack", 29, pack);
  registry.add("Unpack", 29, unpack);
}

} // namespace corbel::importer
