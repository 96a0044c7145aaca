// The quantize-weights pass: stores a decoder's matrices as --weights says.

#include "compiler/Passes.h"
#include "compiler/constants/Weights.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Precision.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_QUANTIZEWEIGHTS
#include "compiler/Passes.h.inc"

namespace {

using simplify::Access;
using simplify::transposeMatrices;

/// A narrower product, such as a router's, is small and decides much.
constexpr int64_t minColumns = 16;

Value padRows(OpBuilder &b, Value x) {
  Shape shape(shapeOf(x));
  shape.back() = ceilDiv(shape.back(), blockSize) * blockSize;
  return b.createOrFold<PadOp>(x.getLoc(), typeOf(x).with(shape), x, Index(shape.size(), 0),
                               numberOf(elementTypeOf(x), 0));
}

/// Codes and scales, of a matrix that has a row for each column of a product.
struct Blocks {
  Blocks(OpBuilder &b, Value rows, int64_t bits) {
    Location location = rows.getLoc();
    // Merged matrices are joined as codes, which saves a copy of the floats.
    Access columns(transposeMatrices(b, location, rows));
    auto concat = columns.tensor.getDefiningOp<ConcatOp>();
    if (concat && concat.getAxis() == 1 && columns == Access(concat)) {
      SmallVector<Value> allCodes, allScales;
      for (Value input : concat.getInputs()) {
        Blocks part(b, transposeMatrices(b, location, input), bits);
        allCodes.push_back(part.codes);
        allScales.push_back(part.scales);
      }
      codes = ConcatOp::create(b, location, allCodes, 0);
      scales = ConcatOp::create(b, location, allScales, 0);
      return;
    }
    rows = padRows(b, rows);
    Shape blocks{shapeOf(rows)[0], floorDiv(shapeOf(rows)[1], blockSize)};
    scales = BlockScalesOp::create(b, location, graph::TensorType::get(blocks, b.getF16Type()),
                                   rows, bits);
    codes = BlockCodesOp::create(b, location, typeOf(rows).with(b.getIntegerType(bits, false)),
                                 rows, scales);
  }

  /// The right side of the product, in the form of LinearCodes.h.
  Value decode(OpBuilder &b) const {
    Location location = codes.getLoc();
    Shape shape{shapeOf(codes)[1], shapeOf(codes)[0]};
    Index index = identityMap(shape);
    auto read = [&](Value stored, int64_t run, Type type) {
      stored = PackOp::create(b, location, stored.getType(), stored);
      return castTo(b, location,
                    view(b, location, stored, shape, {index[1], floorDiv(index[0], run)}), type);
    };
    Value centered = read(codes, 1, b.getI32Type());
    Value zero = splatLike(b, location, centered, 1 << (storedBits(elementTypeOf(codes)) - 1));
    centered = castTo(b, location, graph::map(b, location, MapKind::Sub, {centered, zero}),
                      b.getF32Type());
    return graph::map(b, location, MapKind::Mul,
                      {centered, read(scales, blockSize, b.getF32Type())});
  }

  Value codes, scales;
};

class Quantizer {
public:
  Quantizer(Block &body, StringRef format) : body(body), weights(body), format(format) {}

  void run() {
    auto products = llvm::filter_to_vector(body.getOps<MatMulOp>(), [&](MatMulOp op) {
      return rankOf(op.getRhs()) == 2 && !weights.contains(op);
    });
    GatherOp embedding = findEmbedding();
    for (MatMulOp op : products) {
      op->setAttr(blockwiseAttribute, UnitAttr::get(op.getContext()));
      if (!isConverted(op.getRhs()) || shapeOf(op).back().offset() < minColumns)
        continue;
      // An error in the head goes straight to the logits.
      int64_t bits = op == products.back() ? 8 : formatBits();
      Index index = identityMap(shapeOf(op.getRhs()));
      bool isTied =
          embedding &&
          typeOf(embedding.getSource()).getNumElements() == typeOf(op.getRhs()).getNumElements() &&
          Access(op.getRhs()) == Access(embedding.getSource(), {index[1], index[0]});
      setRhs(op, isTied ? convertTable(std::exchange(embedding, {}), bits) : convertRhs(op, bits));
    }
    if (embedding)
      convertTable(embedding, formatBits());
    eraseUnused(body);
  }

private:
  int64_t formatBits() const { return format == "int4" ? 4 : 8; }

  bool isConverted(Value matrix) const {
    Value stored = Access(matrix).tensor;
    return !format.empty() && weights.contains(stored) && !stored.getDefiningOp<PackOp>() &&
           isHalfOrSingle(elementTypeOf(matrix));
  }

  GatherOp findEmbedding() const {
    for (GatherOp gather : body.getOps<GatherOp>()) {
      Access ids(gather.getIndices().front());
      while (ids.is(MapKind::Cast))
        ids = ids.operand(0);
      if (ids.tensor == body.getArgument(decoder::tokensArgument) &&
          rankOf(gather.getSource()) == 2 && isConverted(gather.getSource()))
        return gather;
    }
    return {};
  }

  /// The transpose of `rows`, in the format. Quantising may pad its depth.
  Value convert(OpBuilder &b, Value rows, int64_t bits) const {
    if (format != "bf16")
      return Blocks(b, rows, bits).decode(b);
    return transposeMatrices(b, rows.getLoc(), castTo(b, rows.getLoc(), rows, b.getBF16Type()));
  }

  Value convertRhs(MatMulOp op, int64_t bits) const {
    OpBuilder b(op);
    return convert(b, transposeMatrices(b, op.getLoc(), op.getRhs()), bits);
  }

  Value convertTable(GatherOp op, int64_t bits) const {
    OpBuilder b(op);
    Value matrix = convert(b, op.getSource(), bits);
    Index index = identityMap(shapeOf(op.getSource()));
    op.getSourceMutable().set(
        view(b, op.getLoc(), matrix, shapeOf(op.getSource()), {index[1], index[0]}));
    retype(op, elementTypeOf(matrix));
    return matrix;
  }

  static void setRhs(MatMulOp op, Value rhs) {
    OpBuilder b(op);
    Value lhs = op.getLhs();
    if (!elementTypeOf(rhs).isBF16()) {
      lhs = padRows(b, lhs);
      rhs = castTo(b, op.getLoc(), rhs, elementTypeOf(lhs));
    } else if (elementTypeOf(lhs).isF16()) {
      lhs = castTo(b, op.getLoc(), lhs, b.getF32Type());
      retype(op, b.getF32Type());
    }
    op->setOperands({lhs, rhs});
  }

  Block &body;
  Weights weights;
  StringRef format;
};

struct QuantizeWeights : impl::QuantizeWeightsBase<QuantizeWeights> {
  using Base::Base;
  void runOnOperation() override { Quantizer(getOperation().front(), format).run(); }
};

} // namespace
} // namespace corbel
