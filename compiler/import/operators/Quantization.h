// Linear quantisation: a code `q` stands for `(q - zeroPoint) * scale`. A null zero point is 0.
//
// Every quantised operator is spelled with these, and so in the one form that recognize-quantized
// turns into products on the codes themselves.

#pragma once

#include "compiler/import/Node.h"

namespace corbel::importer {

/// A scale or a zero point that is for all of `x`, for each index of `axis`, or for each block
/// along it, in a shape that broadcasts against `x`. Null stays null.
Tensor spread(Tensor parameter, Tensor x, int64_t axis, int64_t block = 0);
/// The same for the left operand of a product, where a vector has an entry for each row.
Tensor spreadOverRows(Tensor parameter, Tensor x);

/// `q - zeroPoint`: in int32 if both are integers, and else in float32.
Tensor center(Tensor q, Tensor zeroPoint);
/// The result has at least 32 bits.
Tensor dequantize(Tensor q, Tensor scale, Tensor zeroPoint);
/// Rounds `scaled`, adds the zero point and saturates.
Tensor toCodes(const Node &node, Tensor scaled, Tensor zeroPoint, mlir::Type type);

/// The uint8 codes, the scale and the zero point that cover the range of `x`, and 0.
Results quantizeDynamically(const Node &node, Tensor x);

Tensor integerProduct(Tensor a, Tensor aZero, Tensor b, Tensor bZero);
/// QLinearConv of `x`, which has its channels first.
Tensor quantizedConvolution(const Node &node, Tensor x);

} // namespace corbel::importer
