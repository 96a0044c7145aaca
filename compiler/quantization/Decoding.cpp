// Walks the formula that decodes a quantised tensor.

#include "compiler/quantization/Decoding.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

using simplify::Access;

/// Room for three inputs, their casts, the arithmetic and a rounding.
constexpr size_t maxTerms = 16;

bool Decoding::isFullSize(const Access &access) const {
  return !access.tensor.getDefiningOp<SplatOp>() &&
         isLessEqual(typeOf(tensor).getNumElements(), typeOf(access.tensor).getNumElements()) ==
             Answer::Yes;
}

bool Decoding::isCodes(const Access &input) const {
  Type type = elementTypeOf(input.tensor);
  return storedBits(type) <= 8 && !type.isInteger(1) && isFullSize(input);
}

bool Decoding::isInput(const Access &access) const {
  return !access.tensor.getDefiningOp<MapOp>() || !isFullSize(access) || isCodes(access);
}

bool Decoding::savesMemory() const {
  SmallVector<Access> terms{Access(tensor)};
  bool hasCodes = false;
  for (size_t next = 0; next < terms.size() && terms.size() <= maxTerms; ++next) {
    Access term = terms[next];
    hasCodes |= isCodes(term);
    if (!isInput(term))
      for (unsigned number : llvm::seq(term.tensor.getDefiningOp()->getNumOperands()))
        terms.push_back(term.operand(number));
    else if (isFullSize(term) && !isCodes(term))
      return false;
  }
  return hasCodes && terms.size() <= maxTerms && isa<FloatType>(elementTypeOf(tensor)) &&
         !isInput(terms.front());
}

Value Decoding::rebuild(OpBuilder &builder, function_ref<Value(const Access &)> replace) const {
  std::function<Value(const Access &)> build = [&](const Access &term) -> Value {
    if (isInput(term))
      return replace(term);
    auto op = term.tensor.getDefiningOp<MapOp>();
    SmallVector<Value> operands;
    for (unsigned number : llvm::seq(op->getNumOperands()))
      operands.push_back(build(term.operand(number)));
    return MapOp::create(builder, op.getLoc(), op.getType().with(shapeOf(tensor)), op.getKind(),
                         operands);
  };
  return build(Access(tensor));
}

} // namespace corbel
