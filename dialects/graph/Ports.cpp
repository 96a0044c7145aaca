// How the function of a model names its arguments and its results.

#include "dialects/graph/Ports.h"

using namespace mlir;

namespace corbel::graph {

constexpr StringLiteral nameAttribute = "graph.name", roleAttribute = "graph.role";

static Port portOf(DictionaryAttr attributes) {
  auto text = [&](StringRef key) {
    StringAttr value = attributes ? attributes.getAs<StringAttr>(key) : StringAttr();
    return value ? value.getValue() : "";
  };
  return {text(nameAttribute), text(roleAttribute)};
}

Port Port::ofArgument(func::FuncOp function, unsigned position) {
  return portOf(function.getArgAttrDict(position));
}

Port Port::ofResult(func::FuncOp function, unsigned position) {
  return portOf(function.getResultAttrDict(position));
}

DictionaryAttr Port::attributes(MLIRContext *context) const {
  NamedAttrList entries;
  entries.set(nameAttribute, StringAttr::get(context, name));
  if (!role.empty())
    entries.set(roleAttribute, StringAttr::get(context, role));
  return entries.getDictionary(context);
}

BlockArgument addArgument(func::FuncOp function, Port port, TensorType type,
                          std::optional<unsigned> position) {
  MLIRContext *context = function.getContext();
  unsigned number = position.value_or(function.getNumArguments());
  (void)function.insertArgument(number, type, port.attributes(context),
                                NameLoc::get(StringAttr::get(context, port.name)));
  return function.getArgument(number);
}

} // namespace corbel::graph
