// Makes the module: `main`'s signature from the graph's inputs and outputs, and its body from the
// nodes.

#include "compiler/import/Import.h"

#include "compiler/import/Cut.h"
#include "compiler/import/ElementTypes.h"
#include "compiler/import/Flow.h"
#include "compiler/import/Scope.h"

#include "llvm/ADT/StringSet.h"

#include <set>

using namespace mlir;

namespace corbel::importer {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;
using Inputs = SmallVector<const onnx::ValueInfoProto *>;

/// The inputs that a caller feeds. One with an initializer is a constant.
Inputs fedInputs(const onnx::GraphProto &graph) {
  llvm::StringSet<> stored, seen;
  for (const onnx::TensorProto &initializer : graph.initializer())
    stored.insert(initializer.name());
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    stored.insert(initializer.values().name());
  Inputs inputs;
  for (const onnx::ValueInfoProto &input : graph.input()) {
    if (stored.contains(input.name()))
      continue;
    check(seen.insert(input.name()).second, "two inputs are named {0}", quote(input.name()));
    inputs.push_back(&input);
  }
  return inputs;
}

const auto &dimensionsOf(const onnx::ValueInfoProto &input) {
  return input.type().tensor_type().shape().dim();
}

/// Some exporters write a placeholder where they mean no name, and such sizes need not be equal.
bool hasLabel(const Dimension &dimension) {
  return !llvm::is_contained({"", "?", "-1", "None"}, StringRef(dimension.dim_param()));
}

bool hasValue(const Dimension &dimension) {
  return dimension.has_dim_value() && dimension.dim_value() >= 0;
}

/// Decides the types of the inputs, from what the file declares and the options fix.
class InputTypes {
public:
  InputTypes(const Inputs &inputs, const ImportOptions &options)
      : shapes(options.shapes), fixed(options.dimensions) {
    for (const onnx::ValueInfoProto *input : inputs)
      for (const Dimension &dimension : dimensionsOf(*input))
        if (hasLabel(dimension))
          labels.insert(dimension.dim_param());
    for (const auto &[label, size] : fixed)
      check(labels.contains(label), "no input has a dimension named {0}; the names are: {1}",
            quote(label), labels.empty() ? "none" : runtime::join(labels, quote));
    for (const auto &[name, sizes] : shapes) {
      const auto *input = llvm::find_if(inputs, [&](auto *each) { return each->name() == name; });
      check(input != inputs.end(), "no input is named {0}; the inputs are: {1}", quote(name),
            runtime::join(inputs, [](auto *each) { return quote(each->name()); }));
      fixLabels(**input, sizes);
    }
  }

  graph::TensorType of(MLIRContext *context, const onnx::ValueInfoProto &input) {
    try {
      check(input.type().has_tensor_type(), "only tensors are supported as inputs");
      Type element = elementType(context, input.type().tensor_type().elem_type());
      Shape shape = shapeOf(input);
      checkSize(shape, element);
      return graph::TensorType::get(shape, element);
    } catch (const ImportError &error) {
      fail("input {0}: {1}", quote(input.name()), error.what());
    }
  }

private:
  /// A fixed shape fixes its labels in the other inputs too.
  void fixLabels(const onnx::ValueInfoProto &input, IntegersRef sizes) {
    if (!input.type().tensor_type().has_shape())
      return;
    check(size_t(dimensionsOf(input).size()) == sizes.size(),
          "input {0} has {1} dimensions, not {2}", quote(input.name()), dimensionsOf(input).size(),
          sizes.size());
    for (auto [axis, dimension, size] : llvm::enumerate(dimensionsOf(input), sizes)) {
      int64_t expected = hasValue(dimension) ? dimension.dim_value() : size;
      if (hasLabel(dimension))
        expected = fixed.try_emplace(dimension.dim_param(), size).first->second;
      check(size == expected, "dimension {0} of input {1} is {2}, and cannot be made {3}", axis,
            quote(input.name()), expected, size);
    }
  }

  Shape shapeOf(const onnx::ValueInfoProto &input) {
    if (auto given = shapes.find(input.name()); given != shapes.end())
      return llvm::to_vector_of<Expr, 4>(given->second);
    check(input.type().tensor_type().has_shape(),
          "its rank is unknown; give its shape with --shape");
    Shape shape;
    for (auto [axis, dimension] : llvm::enumerate(dimensionsOf(input))) {
      if (hasValue(dimension))
        shape.push_back(dimension.dim_value());
      else if (!hasLabel(dimension))
        shape.push_back(freshSymbol(input.name() + "_dim" + std::to_string(axis)));
      else if (auto size = fixed.find(dimension.dim_param()); size != fixed.end())
        shape.push_back(size->second);
      else
        shape.push_back(Expr::symbol(dimension.dim_param()));
    }
    return shape;
  }

  Expr freshSymbol(std::string name) {
    while (!labels.insert(name).second)
      name += '_';
    return Expr::symbol(name);
  }

  const std::map<std::string, std::vector<int64_t>> &shapes;
  std::map<std::string, int64_t> fixed;
  std::set<std::string> labels;
};

DictionaryAttr metadataOf(OpBuilder &builder, const onnx::ModelProto &model) {
  NamedAttrList entries;
  for (const onnx::StringStringEntryProto &entry : model.metadata_props())
    if (!entry.key().empty())
      entries.set(entry.key(), builder.getStringAttr(entry.value()));
  return entries.getDictionary(builder.getContext());
}

OwningOpRef<ModuleOp> buildModule(MLIRContext &context, StringRef path,
                                  const ImportOptions &options) {
  ModelFile file(path);
  for (const std::string &functions : options.functions)
    file.readFunctions(functions);
  if (!options.outputs.empty())
    cutAt(*file.model().mutable_graph(), options.outputs);
  const onnx::GraphProto &graph = file.model().graph();
  check(graph.output_size() > 0, "the graph has no outputs");
  Library library(file.model(), file.givenFunctions());
  survey(library, graph);

  Location unknown = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(unknown);
  auto main = func::FuncOp::create(unknown, "main", FunctionType::get(&context, {}, {}));
  module->push_back(main);
  Block *body = main.addEntryBlock();
  Builder builder(body);
  Scope::Model model{file, library, builder};
  Scope scope(model);

  Inputs inputs = fedInputs(graph);
  InputTypes types(inputs, options);
  SmallVector<DictionaryAttr> inputNames, outputNames;
  auto named = [&](StringRef name) {
    return builder.getDictionaryAttr({{graph::nameAttribute, builder.getStringAttr(name)}});
  };
  for (const onnx::ValueInfoProto *input : inputs) {
    Location location = NameLoc::get(builder.getStringAttr(input->name()));
    scope.define(input->name(), {builder, body->addArgument(types.of(&context, *input), location)});
    inputNames.push_back(named(input->name()));
    for (Expr size : graph::shapeOf(body->getArguments().back()))
      if (size.isSymbol())
        builder.reserveSymbol(size.asAtom()->name);
  }
  for (const onnx::ValueInfoProto &output : graph.output())
    outputNames.push_back(named(output.name()));

  auto results = llvm::to_vector_of<Value>(scope.build(graph));
  func::ReturnOp::create(builder, unknown, results);
  graph::eraseUnused(*body);
  eraseUncalled(*module);
  main.setType(builder.getFunctionType(body->getArgumentTypes(), ValueRange(results).getTypes()));
  main.setAllArgAttrs(inputNames);
  main.setAllResultAttrs(outputNames);
  (*module)->setAttr(metadataAttribute, metadataOf(builder, file.model()));
  if (SmallVector<Attribute> strings = builder.stringTable(); !strings.empty())
    (*module)->setAttr(graph::stringsAttribute, builder.getArrayAttr(strings));
  return module;
}

} // namespace
} // namespace corbel::importer

llvm::Expected<OwningOpRef<ModuleOp>> corbel::importModel(MLIRContext &context, StringRef path,
                                                          const ImportOptions &options) {
  context.loadDialect<graph::GraphDialect, func::FuncDialect>();
  try {
    return importer::buildModule(context, path, options);
  } catch (const importer::ImportError &error) {
    return llvm::createStringError(runtime::printable(path) + ": " + error.what());
  }
}
