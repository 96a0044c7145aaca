// The plan dialect's registration and verifiers.

#include "dialects/plan/Plan.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/plan/PlanDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/plan/PlanTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/plan/PlanOps.cpp.inc"

namespace corbel::plan {

void PlanDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/plan/PlanOps.cpp.inc"
      >();
}

bool EntryOp::inputsDecide(Expr e) {
  // The inputs come first.
  auto inputs =
      llvm::make_range(getBody()->begin(), llvm::find_if_not(*getBody(), llvm::IsaPred<InputOp>));
  bool isDecided = true;
  e.forEachVariable([&](const Atom &symbol) {
    isDecided &= llvm::any_of(inputs, [&](Operation &input) {
      return llvm::is_contained(tensorIn(input.getResult(0)).getShape(), Expr::of(&symbol));
    });
  });
  return isDecided;
}

LogicalResult InputOp::verify() {
  for (Expr size : tensorIn(getBuffer()).getShape())
    if (!size.isConstant() && !size.isSymbol())
      return emitOpError() << "cannot bind a symbol from " << size.str();
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << "names no kernel: " << getKernelAttr();
  // A kernel returns its result until it is tiled, and then takes a buffer for it.
  size_t count = kernel.getNumArguments() + kernel.getNumResults();
  if (count != getBuffers().size())
    return emitOpError() << "needs " << count << " buffers";
  return success();
}

} // namespace corbel::plan
