// DequantizePacked: the block formats of GGUF, each as the formula for an element of a block.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

/// Reads fields of every block, for every element. Offsets are in bytes, and integers are int32.
class Block {
public:
  Block(Tensor bytes, int64_t elements)
      : shape{bytes.size(0), elements}, i(identityMap(shape)[1]), bytes(bytes), b(bytes.builder()) {
  }

  Tensor byte(Expr offset) const { return at(offset).cast(b.getI32Type()); }
  Tensor signedByte(Expr offset) const { return at(offset).bitcast(b.getI8Type()); }
  Tensor half(Expr offset) const {
    return word(offset).cast(b.getI16Type()).bitcast(b.getF16Type()).widen();
  }
  Tensor single(Expr offset) const { return asFloat(word(offset) | word(offset + 2) << 16); }

  /// Field `n` of those of `bits` bits that start at `offset`. A run of `run` bytes holds
  /// consecutive fields in its lowest bits, then the next ones in the bits above, and so on.
  Tensor field(Expr offset, int64_t bits, int64_t run, Expr n) const {
    int64_t planes = 8 / bits;
    Tensor shift = number(mod(floorDiv(n, run), planes) * bits);
    return (byte(offset + floorDiv(n, run * planes) * run + mod(n, run)) >> shift) &
           ((1 << bits) - 1);
  }

  Tensor number(Expr value) const { return b.iota(value, shape).cast(b.getI32Type()); }
  /// The number of the run of `length` elements that this one is in.
  Expr group(int64_t length) const { return floorDiv(i, length); }
  Tensor asFloat(Tensor bits) const { return bits.bitcast(b.getF32Type()); }
  Tensor lookUp(llvm::ArrayRef<float> table, Tensor index) const {
    return take(b.constant<float>(table, {int64_t(table.size())}, b.getF32Type()), 0, index);
  }

  const Shape shape;
  /// The element's position in its block.
  const Expr i;

private:
  Tensor at(Expr offset) const { return bytes.view(shape, {identityMap(shape)[0], offset}); }
  Tensor word(Expr offset) const { return byte(offset) | byte(offset + 1) << 8; }

  Tensor bytes;
  Builder &b;
};

Tensor real(Tensor x) { return x.cast(x.builder().getF32Type()); }

Tensor nibble(const Block &b, Expr offset) { return b.field(offset, 4, 16, b.i); }
/// A word of high bits, and then the nibbles.
Tensor fiveBits(const Block &b, Expr offset) {
  return nibble(b, offset + 4) | b.field(offset, 1, 1, b.i) << 4;
}

Tensor nonLinear(const Block &b, Tensor code) {
  return b.lookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, code);
}

/// Twice the value of an E2M1 code, with no negative zero.
Tensor doubledFloat4(const Block &b, Tensor code) {
  return b.lookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, code);
}

Tensor q2K(const Block &b) {
  Tensor scales = b.byte(b.group(16));
  return b.half(80) * real(scales & 15) * real(b.field(16, 2, 32, b.i)) -
         b.half(82) * real(scales >> 4);
}

Tensor q3K(const Block &b) {
  Tensor scale = b.field(96, 4, 8, b.group(16)) | b.field(104, 2, 4, b.group(16)) << 4;
  Tensor code = b.field(32, 2, 32, b.i) | b.field(0, 1, 32, b.i) << 2;
  return b.half(108) * real(scale - 32) * real(code - 4);
}

/// Q4_K and Q5_K have a scale and a minimum of six bits for each of eight groups.
Tensor withGroupRanges(const Block &b, Tensor code) {
  Expr lane = mod(b.group(32), 4);
  auto parameter = [&](int64_t which) {
    Tensor own = b.byte(4 + 4 * which + lane), low = b.field(12, 4, 4, 4 * which + lane);
    return real(where(b.number(b.group(32)) < 4, own & 63, low | own >> 6 << 4));
  };
  return b.half(0) * parameter(0) * real(code) - b.half(2) * parameter(1);
}

Tensor q5K(const Block &b) {
  return withGroupRanges(b, b.field(48, 4, 32, b.i) | b.field(16, 1, 32, b.i) << 4);
}

Tensor q6K(const Block &b) {
  Tensor code = b.field(0, 4, 64, b.i) | b.field(128, 2, 32, b.i) << 4;
  return b.half(208) * real(b.signedByte(192 + b.group(16))) * real(code - 32);
}

Tensor iq4XS(const Block &b) {
  Tensor scale = b.field(4, 4, 1, b.group(32)) | b.field(2, 2, 1, b.group(32)) << 4;
  return b.half(0) * real(scale - 32) * nonLinear(b, nibble(b, 8));
}

/// A byte is a fraction, whose leading digits in base 3 are the codes.
Tensor tq1(const Block &b) {
  auto digit = [&](int64_t offset, int64_t run, int64_t first) {
    Tensor power = b.lookUp({1, 3, 9, 27, 81}, b.number(mod(floorDiv(b.i - first, run), 5)));
    Tensor fraction = b.byte(offset + mod(b.i, run));
    return ((fraction * power.cast(fraction.type())) & 255) * 3 >> 8;
  };
  Tensor i = b.number(b.i);
  Tensor code =
      where(i < 160, digit(0, 32, 0), where(i < 240, digit(32, 16, 160), digit(48, 4, 240)));
  return b.half(52) * real(code - 1);
}

Tensor mxfp4(const Block &b) {
  Tensor exponent = b.byte(0);
  Tensor halved = where(exponent < 2, (1 << 21) << exponent, (exponent - 1) << 23);
  return b.asFloat(halved) * doubledFloat4(b, nibble(b, 1));
}

Tensor nvfp4(const Block &b) {
  Tensor code = b.byte(b.group(16)), exponent = (code >> 3) & 15, fraction = code & 7;
  Tensor halved = where(equal(exponent, 0), real(fraction) * 0x1p-10,
                        b.asFloat((exponent + (127 - 8)) << 23 | fraction << 20));
  return where(equal(code, 127), 0, halved) * doubledFloat4(b, b.field(4, 4, 8, b.i));
}

struct Format {
  llvm::StringLiteral name;
  int64_t elements, bytes;
  Tensor (*decode)(const Block &);
};

// clang-format off
constexpr auto formats = std::to_array<Format>({
    {"gguf:q1_0",   128,  18, [](const Block &b) { return b.half(0) * real(2 * b.field(2, 1, 1, b.i) - 1); }},
    {"gguf:q2_0",    64,  18, [](const Block &b) { return b.half(0) * real(b.field(2, 2, 1, b.i) - 1); }},
    {"gguf:q4_0",    32,  18, [](const Block &b) { return b.half(0) * real(nibble(b, 2) - 8); }},
    {"gguf:q4_1",    32,  20, [](const Block &b) { return b.half(0) * real(nibble(b, 4)) + b.half(2); }},
    {"gguf:q5_0",    32,  22, [](const Block &b) { return b.half(0) * real(fiveBits(b, 2) - 16); }},
    {"gguf:q5_1",    32,  24, [](const Block &b) { return b.half(0) * real(fiveBits(b, 4)) + b.half(2); }},
    {"gguf:q8_0",    32,  34, [](const Block &b) { return b.half(0) * real(b.signedByte(2 + b.i)); }},
    {"gguf:q8_1",    32,  36, [](const Block &b) { return b.half(0) * real(b.signedByte(4 + b.i)); }},
    {"gguf:q2_k",   256,  84, q2K},
    {"gguf:q3_k",   256, 110, q3K},
    {"gguf:q4_k",   256, 144, [](const Block &b) { return withGroupRanges(b, b.field(16, 4, 32, b.i)); }},
    {"gguf:q5_k",   256, 176, q5K},
    {"gguf:q6_k",   256, 210, q6K},
    {"gguf:q8_k",   256, 292, [](const Block &b) { return b.single(0) * real(b.signedByte(4 + b.i)); }},
    {"gguf:iq4_nl",  32,  18, [](const Block &b) { return b.half(0) * nonLinear(b, nibble(b, 2)); }},
    {"gguf:iq4_xs", 256, 136, iq4XS},
    {"gguf:tq1_0",  256,  54, tq1},
    {"gguf:tq2_0",  256,  66, [](const Block &b) { return b.half(64) * real(b.field(0, 2, 32, b.i) - 1); }},
    {"gguf:mxfp4",   32,  17, mxfp4},
    {"gguf:nvfp4",   64,  36, nvfp4},
});
// clang-format on

Tensor dequantizePacked(Node &node) {
  check(node.has("format"), "the attribute `format` is missing");
  auto names =
      llvm::map_to_vector(formats, [](const Format &each) -> llvm::StringRef { return each.name; });
  const Format &format = formats[llvm::find(names, node.choice("format", names)) - names.begin()];
  mlir::Type type = node.type("output_dtype", node.builder.getF32Type());
  Shape shape = llvm::to_vector_of<Expr, 4>(node.integers("shape"));
  checkSize(shape, type);
  check(!shape.empty() && mod(shape.back(), format.elements) == 0,
        "the last of `shape` must be a multiple of {0}", format.elements);
  Tensor bytes = node.input(0).withRank(1);
  check(bytes.type().isUnsignedInteger(8), "the input is {0}, not uint8", nameOf(bytes.type()));
  bytes = bytes.split(0, {floorDiv(product(shape), format.elements), format.bytes});
  return format.decode(Block(bytes, format.elements)).cast(type).reshape(shape);
}

} // namespace

void addGGUF(Registry &registry) {
  registry.add("DequantizePacked", 29, dequantizePacked, "not the IQ1, IQ2 and IQ3 formats");
}

} // namespace corbel::importer
