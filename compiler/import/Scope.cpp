// Builds nodes in order, inlining subgraphs and functions.

#include "compiler/import/Scope.h"

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Limits.h"
#include "compiler/import/Schedule.h"
#include "compiler/import/StoredTensors.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace corbel::importer {

/// Turns what the verifiers find in the operations after `last` into an error of the node. This
/// spares each operator the checks that the dialect makes anyway, such as that Exp has floats.
static void verifyAfter(Block &block, Operation *last) {
  std::string message;
  ScopedDiagnosticHandler handler(block.getParentOp()->getContext(),
                                  [&](Diagnostic &diagnostic) { message = diagnostic.str(); });
  auto first = last ? std::next(last->getIterator()) : block.begin();
  for (Operation &op : llvm::make_range(first, block.end()))
    if (failed(op.getName().verifyInvariants(&op)))
      fail("its operands are of a type or shape that is not supported: {0}", message);
}

Scope Scope::nested() const {
  check(depth < maxNesting, "subgraphs and functions are nested more than {0} deep", maxNesting);
  Scope inner(model);
  inner.depth = depth + 1;
  return inner;
}

Tensor Scope::lookup(StringRef name) {
  if (auto found = tensors.find(name); found != tensors.end())
    return found->second;
  if (auto found = initializers.find(name); found != initializers.end()) {
    auto read = [&](auto *proto) {
      return readTensor(model.builder.getContext(), model.file, *proto);
    };
    // Whichever branch reads it first, all can.
    OpBuilder::InsertionGuard guard(model.builder);
    model.builder.setInsertionPointToEnd(model.builder.main);
    return tensors[name] = model.builder.constant(std::visit(read, found->second));
  }
  if (auto found = unbuilt.find(name); found != unbuilt.end())
    fail("{0} is not supported", found->second);
  if (!outer)
    fail("nothing defines the tensor {0}", quote(name));
  return outer->lookup(name);
}

Results Scope::build(const onnx::GraphProto &graph) {
  for (const onnx::TensorProto &initializer : graph.initializer())
    initializers[initializer.name()] = &initializer;
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    initializers[initializer.values().name()] = &initializer;
  for (int position : schedule(graph))
    buildNode(graph.node(position), position);
  Results results;
  for (const onnx::ValueInfoProto &output : graph.output())
    check(bool(results.emplace_back(lookup(output.name()))),
          "the output {0} is a function's input that was left out", quote(output.name()));
  return results;
}

Results Scope::inlineGraph(const onnx::GraphProto &graph, ArrayRef<Tensor> arguments) {
  Scope inner = nested();
  inner.opsets = opsets;
  inner.attributes = attributes;
  inner.prefix = prefix;
  inner.outer = this;
  for (auto [input, argument] : llvm::zip(graph.input(), arguments))
    inner.define(input.name(), argument);
  return inner.build(graph);
}

Results Scope::inlineFunction(const onnx::FunctionProto &function, const Node &call,
                              const std::string &callName) {
  Scope inner = nested();
  inner.opsets = model.library.opsets(function);
  inner.attributes = call.attributes;
  for (const onnx::AttributeProto &fallback : function.attribute_proto())
    inner.attributes.try_emplace(fallback.name(), &fallback);
  inner.prefix = callName + "/";
  for (auto [position, name] : llvm::enumerate(function.input()))
    inner.define(name, call.optionalInput(position));
  for (int position : schedule(function))
    inner.buildNode(function.node(position), position);
  Results results;
  for (const std::string &name : function.output())
    results.push_back(inner.lookup(name));
  return results;
}

Results Scope::buildChecked(const onnx::NodeProto &proto, const std::string &name) {
  Node node(*this, proto);
  if (const Operator *op = model.library.findOperator(proto, opsets)) {
    Block &block = *model.builder.getBlock();
    Operation *last = block.empty() ? nullptr : &block.back();
    Results results = op->build(node);
    verifyAfter(block, last);
    return results;
  }
  const onnx::FunctionProto *function = model.library.findFunction(proto);
  check(function, "the operator is not supported");
  return inlineFunction(*function, node, name);
}

void Scope::buildNode(const onnx::NodeProto &proto, int position) {
  Builder &builder = model.builder;
  std::string name = prefix + nameOf(proto, position);
  llvm::SaveAndRestore<Location> location(builder.location,
                                          NameLoc::get(builder.getStringAttr(name)));
  llvm::SaveAndRestore<std::string> subject(
      builder.subject, "node " + quote(name) + " (" + printable(operatorName(proto)) + ")");
  try {
    Results results = buildChecked(proto, name);
    for (auto [number, output] : llvm::enumerate(proto.output())) {
      if (number < results.size() && results[number] && !output.empty()) {
        checkSize(results[number].shape(), results[number].type());
        define(output, builder.fold(results[number]));
      } else {
        unbuilt[output] = llvm::formatv("output {0} of {1}", number, builder.subject);
      }
    }
  } catch (const ImportError &error) {
    if (error.namesNode)
      throw;
    ImportError named(builder.subject + ": " + error.what());
    named.namesNode = true;
    throw ImportError(named);
  }
}

} // namespace corbel::importer
