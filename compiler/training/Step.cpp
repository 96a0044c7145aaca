// The function that takes one step of training, while a pass adds to it.

#include "compiler/training/Step.h"

#include "compiler/fusion/Calls.h"

using namespace mlir;

namespace corbel::training {

static func::FuncOp entryOf(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      return function;
  fail("there is no model");
}

Step::Step(ModuleOp module) : function(entryOf(module)), b(&function.front(), guesses) {
  Operation *terminator = function.front().getTerminator();
  for (auto [position, tensor] : llvm::enumerate(terminator->getOperands()))
    results.push_back({{b, tensor}, graph::Port::ofResult(function, position)});
  terminator->erase();

  auto reserve = [&](ShapeRef sizes) {
    for (Expr size : sizes)
      if (size.isSymbol())
        b.reserveSymbol(size.asAtom()->name);
  };
  for (Value argument : function.getArguments())
    reserve(graph::shapeOf(argument));
  module.walk([&](graph::BindOp bind) { reserve(bind.getSymbols()); });
}

void Step::finish() {
  SmallVector<Value> tensors;
  SmallVector<DictionaryAttr> attributes;
  for (const auto &[tensor, port] : results) {
    tensors.push_back(tensor);
    attributes.push_back(port.attributes(b.getContext()));
  }
  b.setInsertionPointToEnd(b.main);
  func::ReturnOp::create(b, b.getUnknownLoc(), tensors);
  function.setType(b.getFunctionType(b.main->getArgumentTypes(), ValueRange(tensors).getTypes()));
  function.setAllResultAttrs(attributes);
  graph::eraseUnused(*b.main);
}

Tensor Step::addInput(std::string name, ShapeRef shape, Type element) {
  while (llvm::any_of(function.getArguments(), [&](Value x) { return nameOf(x) == name; }))
    name += '_';
  auto isGiven = [&](unsigned position) {
    return graph::Port::ofArgument(function, position).role != ownedRole;
  };
  return {b, graph::addArgument(function, {name}, graph::TensorType::get(shape, element),
                                llvm::count_if(llvm::seq(function.getNumArguments()), isGiven))};
}

Tensor Step::addState(const Twine &name, graph::TensorType type) {
  return {b, graph::addArgument(function, {name.str(), ownedRole}, type)};
}

void Step::replace(Value tensor, Tensor with) {
  tensor.replaceAllUsesExcept(with, with.value().getDefiningOp());
  for (Result &result : results)
    if (result.tensor.value() == tensor)
      result.tensor = with;
}

SmallVector<Tensor> Step::parameters() {
  SmallVector<Tensor> found;
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), trainedAttribute))
      found.emplace_back(b, argument);
  return found;
}

StringRef Step::nameOf(Value argument) {
  return graph::Port::ofArgument(function, cast<BlockArgument>(argument).getArgNumber()).name;
}

StringRef Step::lookUp(StringRef dictionary, StringRef node) {
  auto entries = function->getParentOp()->getAttrOfType<DictionaryAttr>(dictionary);
  StringAttr text = entries ? entries.getAs<StringAttr>(node) : StringAttr();
  return text ? text.getValue() : "";
}

std::string Step::describe(Operation *op) {
  SmallVector<StringRef> nodes = nodeNames(op->getLoc());
  StringRef node = nodes.empty() ? "" : nodes.back(), kind = lookUp(operatorsAttribute, node);
  return llvm::formatv("node {0} ({1})", quote(node),
                       printable(kind.empty() ? op->getName().stripDialect() : kind));
}

void Step::require(Tensor integer, Interval range, const Twine &message) {
  graph::BindOp::create(b, b.location, IndexRef(b.freshSymbol("check", range)),
                        integer.cast(b.getI64Type()).scalar(), message.str());
}

} // namespace corbel::training
