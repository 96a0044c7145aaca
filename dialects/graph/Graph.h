// The graph dialect. GraphBase.td and GraphOps.td describe it.

#pragma once

#include "dialects/graph/Elements.h"
#include "dialects/symbolic/IndexMap.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace corbel {

/// Of an element on its own; a packed tensor is smaller than its elements.
int64_t bytesPerElement(mlir::Type type);

} // namespace corbel

#include "dialects/graph/GraphDialect.h.inc"
#include "dialects/graph/GraphEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"

namespace corbel::graph {

/// The module's list of constant strings, in the order of their numbers.
constexpr llvm::StringLiteral stringsAttribute = "graph.strings";
/// On the module: how many devices run it together, if more than one.
constexpr llvm::StringLiteral devicesAttribute = "graph.devices";

/// Attention's kernels keep blocks of whole heads in scratch, whose size is fixed.
constexpr int64_t maxHeadSize = 512;

inline mlir::Type stringType(mlir::MLIRContext *context) {
  return mlir::IntegerType::get(context, 32, mlir::IntegerType::Signed);
}
inline bool isString(mlir::Type type) { return type.isSignedInteger(32); }

inline TensorType typeOf(mlir::Value tensor) { return llvm::cast<TensorType>(tensor.getType()); }
inline ShapeRef shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }
inline int64_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }
inline mlir::Type elementTypeOf(mlir::Value tensor) { return typeOf(tensor).getElementType(); }

/// The type of the attribute that holds a constant, whose shape must be static.
mlir::RankedTensorType attributeTypeOf(TensorType constant);

unsigned arityOf(MapKind kind);
inline bool isComparison(MapKind kind) { return kind >= MapKind::Eq && kind <= MapKind::Le; }
/// The map that combines two values.
MapKind mapKindOf(Combiner combiner);
/// The result of combining no values.
mlir::TypedAttr identityOf(Combiner combiner, mlir::Type type);
/// `value` as a float or an integer of the given type. An integer wraps, except that what is beyond
/// 64 bits becomes the type's extreme, and NaN becomes zero.
mlir::TypedAttr numberOf(mlir::Type type, double value);

/// Whether the operation has loops of its own, which decide those of its kernel.
bool isAnchor(mlir::Operation *op);
/// Whether the host performs the operation, so that it is in no kernel and its operands are stored.
bool isStep(mlir::Operation *op);
/// Erases the operations that only compute tensors that nothing needs.
void eraseUnused(mlir::Block &block);

} // namespace corbel::graph
