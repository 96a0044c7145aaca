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
  auto verify = [](Operation *op) { return WalkResult(op->getName().verifyInvariants(op)); };
  for (Operation &op : llvm::make_range(first, block.end()))
    if (op.walk(verify).wasInterrupted())
      fail("its operands are of a type or shape that is not supported: {0}", message);
}

Scope Scope::nested() const {
  check(depth < maxNesting, "subgraphs and functions are nested more than {0} deep", maxNesting);
  Scope inner(model);
  inner.depth = depth + 1;
  return inner;
}

Tensor Scope::constant(const onnx::TensorProto &proto) const {
  Builder &builder = model.builder;
  if (proto.data_type() != onnx::TensorProto::STRING)
    return builder.constant(readTensor(builder.getContext(), model.file, proto));
  Shape shape(proto.dims().begin(), proto.dims().end());
  checkSize(shape, graph::stringType(builder.getContext()));
  check(product(shape) == proto.string_data_size(), "tensor {0} has {1} strings, not {2}",
        quote(proto.name()), proto.string_data_size(), product(shape));
  return builder.strings(llvm::to_vector_of<StringRef>(proto.string_data()), shape);
}

Tensor Scope::constant(const onnx::SparseTensorProto &proto) const {
  return model.builder.constant(readTensor(model.builder.getContext(), model.file, proto));
}

Datum Scope::lookup(StringRef name) {
  if (auto found = data.find(name); found != data.end())
    return found->second;
  if (auto found = initializers.find(name); found != initializers.end()) {
    // Whichever branch reads it first, all can.
    OpBuilder::InsertionGuard guard(model.builder);
    model.builder.setInsertionPointToEnd(model.builder.main);
    return data[name] = std::visit([&](auto *proto) { return constant(*proto); }, found->second);
  }
  if (auto found = unbuilt.find(name); found != unbuilt.end())
    fail("{0} is not supported", found->second);
  if (!outer)
    fail("nothing defines the tensor {0}", quote(name));
  return outer->lookup(name);
}

Data Scope::build(const onnx::GraphProto &graph) {
  for (const onnx::TensorProto &initializer : graph.initializer())
    initializers[initializer.name()] = &initializer;
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    initializers[initializer.values().name()] = &initializer;
  for (int position : schedule(graph))
    buildNode(graph.node(position), position);
  Data results;
  for (const onnx::ValueInfoProto &output : graph.output())
    check(bool(results.emplace_back(lookup(output.name()))),
          "the output {0} is a function's input that was left out", quote(output.name()));
  return results;
}

Data Scope::inlineGraph(const onnx::GraphProto &graph, ArrayRef<Datum> arguments) {
  // Old files list the initializers as inputs too.
  check(size_t(graph.input_size()) >= arguments.size(), "the subgraph takes {0} inputs, not {1}",
        graph.input_size(), arguments.size());
  Scope inner = nested();
  inner.opsets = opsets;
  inner.attributes = attributes;
  inner.prefix = prefix;
  inner.outer = this;
  for (auto [input, argument] : llvm::zip(graph.input(), arguments)) {
    // Some exporters declare a loop's counter and condition as vectors of one element.
    const auto &declared = input.type().tensor_type().shape().dim();
    bool isWrapped = argument.tensor && !argument.presence && argument.tensor.rank() == 0 &&
                     argument.tensor.type().isInteger() && declared.size() == 1 &&
                     declared[0].dim_value() == 1;
    inner.define(input.name(), isWrapped ? argument.tensor.unsqueeze(0) : argument);
  }
  return inner.build(graph);
}

Data Scope::inlineFunction(const onnx::FunctionProto &function, const Node &call,
                           const std::string &callName) {
  Scope inner = nested();
  inner.opsets = model.library.opsets(function);
  inner.attributes = call.attributes;
  for (const onnx::AttributeProto &fallback : function.attribute_proto())
    inner.attributes.try_emplace(fallback.name(), &fallback);
  inner.prefix = callName + "/";
  for (auto [position, name] : llvm::enumerate(function.input()))
    inner.define(name, call.datum(position));
  for (int position : schedule(function))
    inner.buildNode(function.node(position), position);
  Data results;
  for (const std::string &name : function.output())
    results.push_back(inner.lookup(name));
  return results;
}

Data Scope::buildChecked(const onnx::NodeProto &proto, const std::string &name) {
  Builder &builder = model.builder;
  builder.loops.nodesBuilt += builder.loops.isInLoop;
  check(!builder.loops.isInLoop || builder.loops.nodesBuilt <= maxNodesInLoops,
        "the loops are too large or nested too deeply; the limit is {0} nodes, over all rounds of "
        "building them",
        maxNodesInLoops);
  Node node(*this, proto);
  if (const Operator *op = model.library.findOperator(proto, opsets)) {
    Block &block = *builder.getBlock();
    Operation *last = block.empty() ? nullptr : &block.back();
    Data results = op->build(node);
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
    Data results = buildChecked(proto, name);
    for (auto [number, output] : llvm::enumerate(proto.output())) {
      if (number < results.size() && results[number] && !output.empty()) {
        if (Tensor &tensor = results[number].tensor) {
          checkSize(tensor.shape(), tensor.type());
          tensor = builder.fold(tensor);
        }
        define(output, results[number]);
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
