// The com.microsoft operators on weights that are quantised in blocks, and packed into bytes.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Quantization.h"

namespace corbel::importer {
namespace {

int64_t bitsOf(const Node &node) {
  int64_t bits = node.integer("bits", 4);
  check(bits == 2 || bits == 4 || bits == 8, "`bits` is {0}, not 2, 4 or 8", bits);
  return bits;
}

/// The unsigned codes that fill the `bytes` along the last axis.
Tensor codesIn(Tensor bytes, int64_t bits) {
  Builder &builder = bytes.builder();
  check(bytes.type().isUnsignedInteger(8), "packed codes are uint8, not {0}", nameOf(bytes.type()));
  if (bits == 8)
    return bytes;
  mlir::Type code = builder.getIntegerType(bits, /*isSigned=*/false);
  Shape shape(bytes.withRankAtLeast(1).shape());
  shape.back() *= 8 / bits;
  // A stored tensor is in the form of a packed one already.
  if (bytes.value().getDefiningOp<graph::ConstantOp>())
    if (std::optional<HostTensor> host = evaluate(bytes))
      return builder.constant({graph::TensorType::get(shape, code), host->bytes, host->owner});
  Index map = identityMap(shape);
  Tensor shift = builder.iota(mod(map.back(), 8 / bits) * bits, shape).cast(bytes.type());
  map.back() = floorDiv(map.back(), 8 / bits);
  return (bytes.view(shape, map) >> shift).cast(code);
}

/// `x`, of whatever shape, as `rows` rows of `length`, of which the first `kept` are wanted.
Tensor asRows(Tensor x, Expr rows, Expr length, Expr kept, llvm::StringRef role) {
  x.builder().unify(product(x.shape()), rows * length,
                    "`{0}` should have {1} × {2} values, not {3}", role, rows, length,
                    product(x.shape()));
  return x.reshape({rows, length}).slice(1, 0, kept);
}

/// Rows of `count` packed codes. Each starts at a whole byte.
Tensor codeRows(Tensor bytes, int64_t bits, Expr rows, Expr count, llvm::StringRef role) {
  return asRows(codesIn(bytes, bits), rows, ceilDiv(count * bits, 8) * (8 / bits), count, role);
}

Tensor middleCode(const Node &node, int64_t bits) {
  return node.builder.splat(1 << (bits - 1), node.builder.getI32Type());
}

/// MatMulNBits's weights, as [N, K].
Tensor weightsOf(const Node &node) {
  int64_t bits = bitsOf(node), block = node.positive("block_size");
  Expr columns = node.positive("N"), depth = node.positive("K"), blocks = ceilDiv(depth, block);
  check(block * bits % 8 == 0, "blocks of {0} codes do not fill whole bytes", block);
  check(!node.flag("weight_prepacked"), "the weights are laid out for a CUDA kernel");

  Tensor codes = asRows(codesIn(node.input(1), bits), columns, blocks * block, depth, "B");
  auto forEachCode = [&](Tensor parameter) {
    Tensor groups = node.optionalInput(4);
    return groups ? take(parameter, 1, groups.conformTo(depth))
                  : spread(parameter, codes, 1, block);
  };
  Tensor zeroPoint = node.optionalInput(3);
  if (!zeroPoint)
    zeroPoint = middleCode(node, bits);
  else if (zeroPoint.isFloat())
    zeroPoint = forEachCode(asRows(zeroPoint, columns, blocks, blocks, "zero_points"));
  else
    zeroPoint = forEachCode(codeRows(zeroPoint, bits, columns, blocks, "zero_points"));
  return dequantize(codes, forEachCode(asRows(node.input(2), columns, blocks, blocks, "scales")),
                    zeroPoint);
}

Tensor blockProduct(Node &node) {
  Tensor x = node.input(0).withRankAtLeast(1);
  Shape shape(x.shape());
  shape.back() = node.positive("N");
  // Empty weights stand for a projection that is left out.
  Tensor y = product(node.input(1).shape()) == 0
                 ? node.builder.splat(0, x.type(), shape)
                 : matmul(x, weightsOf(node).cast(x.type()).moveAxis(0, 1));
  Tensor bias = node.optionalInput(5);
  return bias ? y + bias.cast(x.type()).conformTo(y.size(-1)) : y;
}

Tensor blockGather(Node &node) {
  Tensor codes = node.input(0), scale = node.input(2), zeroPoint = node.optionalInput(3);
  int64_t axis = codes.axis(node.integer("quantize_axis", 1)),
          block = node.integer("block_size", 128);
  check(block >= 0, "`block_size` is negative");
  if (codes.type().isUnsignedInteger(8)) {
    int64_t bits = bitsOf(node);
    codes = codesIn(codes, bits);
    Expr rows = product(scale.withRank(codes.rank()).shape().drop_back());
    zeroPoint =
        zeroPoint
            ? codeRows(zeroPoint, bits, rows, scale.size(-1), "zero_points").reshape(scale.shape())
            : middleCode(node, bits);
  }
  Shape blocks(codes.shape());
  blocks[axis] = block == 0 ? 1 : ceilDiv(blocks[axis], block);
  Tensor scales = block == 0 ? scale.broadcastTo(blocks)
                             : spread(scale.broadcastTo(blocks), codes, axis, block);
  Tensor table =
      dequantize(codes, scales, spread(zeroPoint, codes, axis, block)).cast(scale.type());

  // An index that is out of range gives zeros.
  axis = table.axis(node.integer("gather_axis", 0));
  Tensor indices = node.input(1).cast(node.builder.getI64Type()),
         size = node.builder.iota(table.size(axis));
  Tensor exists = (indices >= -size) & (indices < size);
  Tensor rows = take(table, axis, where(exists, indices, 0));
  return where(indices.rank() == 0 ? exists : exists.along(axis, rows), rows, 0);
}

} // namespace

void addQuantizedWeights(Registry &registry) {
  registry.add("com.microsoft.MatMulNBits", 1, blockProduct,
               "summed in float32 at any `accuracy_level`; no `weight_prepacked`");
  registry.add("com.microsoft.GatherBlockQuantized", 1, blockGather);
}

} // namespace corbel::importer
