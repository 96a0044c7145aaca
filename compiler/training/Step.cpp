// The function that takes one step of training, while a pass adds to it.

#include "compiler/training/Step.h"

#include "compiler/fusion/Calls.h"

using namespace mlir;

namespace corbel::training {

static StringRef textOf(Attribute attribute) {
  return attribute ? cast<StringAttr>(attribute).getValue() : "";
}

static func::FuncOp entryOf(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      return function;
  fail("there is no model");
}

Step::Step(ModuleOp module) : function(entryOf(module)), b(&function.front(), guesses) {
  Operation *terminator = function.front().getTerminator();
  for (auto [position, tensor] : llvm::enumerate(terminator->getOperands()))
    results.push_back({{b, tensor},
                       textOf(function.getResultAttr(position, graph::nameAttribute)),
                       textOf(function.getResultAttr(position, graph::roleAttribute))});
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
  for (const auto &[tensor, name, role] : results) {
    NamedAttrList entries;
    entries.set(graph::nameAttribute, b.getStringAttr(name));
    if (!role.empty())
      entries.set(graph::roleAttribute, b.getStringAttr(role));
    tensors.push_back(tensor);
    attributes.push_back(entries.getDictionary(b.getContext()));
  }
  b.setInsertionPointToEnd(b.main);
  func::ReturnOp::create(b, b.getUnknownLoc(), tensors);
  function.setType(b.getFunctionType(b.main->getArgumentTypes(), ValueRange(tensors).getTypes()));
  function.setAllResultAttrs(attributes);
  graph::eraseUnused(*b.main);
}

Tensor Step::addArgument(unsigned position, StringRef name, graph::TensorType type) {
  StringAttr text = b.getStringAttr(name);
  (void)function.insertArgument(position, type,
                                b.getDictionaryAttr(b.getNamedAttr(graph::nameAttribute, text)),
                                NameLoc::get(text));
  return {b, function.getArgument(position)};
}

Tensor Step::addInput(std::string name, ShapeRef shape, Type element) {
  while (llvm::any_of(function.getArguments(), [&](Value x) { return nameOf(x) == name; }))
    name += '_';
  auto isGiven = [&](unsigned position) {
    return textOf(function.getArgAttr(position, graph::roleAttribute)) != ownedRole;
  };
  return addArgument(llvm::count_if(llvm::seq(function.getNumArguments()), isGiven), name,
                     graph::TensorType::get(shape, element));
}

Tensor Step::addState(const Twine &name, graph::TensorType type) {
  unsigned position = function.getNumArguments();
  Tensor state = addArgument(position, name.str(), type);
  function.setArgAttr(position, graph::roleAttribute, b.getStringAttr(ownedRole));
  return state;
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
  unsigned position = cast<BlockArgument>(argument).getArgNumber();
  return textOf(function.getArgAttr(position, graph::nameAttribute));
}

StringRef Step::lookUp(StringRef dictionary, StringRef node) {
  auto entries = function->getParentOp()->getAttrOfType<DictionaryAttr>(dictionary);
  return entries ? textOf(entries.get(node)) : "";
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
