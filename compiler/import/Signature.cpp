// Makes the signature of the model's function, from what the file declares and the options fix.

#include "compiler/import/Signature.h"

#include "compiler/import/ElementTypes.h"
#include "dialects/graph/Ports.h"

#include "llvm/ADT/StringSet.h"

#include <set>

using namespace mlir;

namespace corbel::importer {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

const auto &dimensionsOf(const onnx::ValueInfoProto &input) {
  const onnx::TypeProto &type = input.type();
  return (type.has_optional_type() ? type.optional_type().elem_type() : type)
      .tensor_type()
      .shape()
      .dim();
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
      : shapes(options.shapes), fixed(options.dimensions), bounds(options.bounds) {
    for (const onnx::ValueInfoProto *input : inputs)
      for (const Dimension &dimension : dimensionsOf(*input))
        if (hasLabel(dimension))
          labels.insert(dimension.dim_param());
    for (const auto &[name, sizes] : shapes) {
      const auto *input = llvm::find_if(inputs, [&](auto *each) { return each->name() == name; });
      check(input != inputs.end(), "no input is named {0}; the inputs are: {1}", quote(name),
            runtime::join(inputs, [](auto *each) { return quote(each->name()); }));
      fixLabels(**input, sizes);
    }
  }

  /// Of each tensor that stands for the input.
  SmallVector<graph::TensorType> of(Builder &builder, const onnx::ValueInfoProto &input,
                                    const Form &form) {
    SmallVector<graph::TensorType> types;
    auto add = [&](ShapeRef shape, Type element) {
      types.push_back(graph::TensorType::get(shape, element));
    };
    if (form.isOptional)
      add({}, builder.getI1Type());
    if (!form.isSequence) {
      add(shapeOf(input, form), form.type);
      return types;
    }
    add(sizeNamed(freshLabel(input.name() + "_elements")), form.type);
    add({sizeNamed(freshLabel(input.name() + "_length")), Sequence::rowLength},
        builder.getI64Type());
    return types;
  }

  /// Comes after all the inputs, since it also knows the labels that are made up for them.
  void requireBounds(Builder &builder) const {
    for (const std::string &label : llvm::concat<const std::string>(llvm::make_first_range(fixed),
                                                                    llvm::make_first_range(bounds)))
      check(labels.contains(label), "no input has a dimension named {0}; the names are: {1}",
            quote(label), labels.empty() ? "none" : runtime::join(labels, quote));
    for (const auto &[label, range] : bounds) {
      auto [least, most] = range;
      builder.subject = "dimension " + quote(label);
      if (auto size = fixed.find(label); size != fixed.end())
        check(size->second >= least && size->second <= most,
              "{0} cannot be both {1} and from {2} to {3}", builder.subject, size->second, least,
              most);
      else if (symbols.contains(label))
        for (Expr slack : {Expr::symbol(label) - least, most - Expr::symbol(label)})
          builder.require(slack, "the model was compiled for sizes from {0} to {1}", least, most);
    }
    builder.subject.clear();
  }

  /// The names of all their symbols.
  std::set<std::string> labels;

private:
  /// A fixed shape fixes its labels in the other inputs too.
  void fixLabels(const onnx::ValueInfoProto &input, IntegersRef sizes) {
    if (!input.type().tensor_type().has_shape())
      return;
    check(size_t(dimensionsOf(input).size()) == sizes.size(),
          "input {0} has {1} dimensions, not {2}", quote(input.name()), dimensionsOf(input).size(),
          sizes.size());
    for (auto [axis, dimension, size] : llvm::enumerate(dimensionsOf(input), sizes)) {
      if (size < 0)
        continue;
      int64_t expected = hasValue(dimension) ? dimension.dim_value() : size;
      if (hasLabel(dimension))
        expected = fixed.try_emplace(dimension.dim_param(), size).first->second;
      check(size == expected, "dimension {0} of input {1} is {2}, and cannot be made {3}", axis,
            quote(input.name()), expected, size);
    }
  }

  Shape shapeOf(const onnx::ValueInfoProto &input, const Form &form) {
    auto ownLabel = [&](size_t axis) {
      return freshLabel(input.name() + "_dim" + std::to_string(axis));
    };
    Shape shape;
    if (auto given = shapes.find(input.name()); given != shapes.end()) {
      for (auto [axis, size] : llvm::enumerate(given->second))
        shape.push_back(size >= 0 ? size : sizeNamed(ownLabel(axis)));
      return shape;
    }
    check(form.pattern.sizes.has_value(), "its rank is unknown; give its shape with --shape");
    for (auto [axis, dimension] : llvm::enumerate(dimensionsOf(input))) {
      if (hasValue(dimension)) {
        shape.push_back(dimension.dim_value());
        continue;
      }
      // An optional that is absent has sizes of 0, whatever the other inputs have.
      std::string label =
          hasLabel(dimension) && !form.isOptional ? dimension.dim_param() : ownLabel(axis);
      if (auto range = bounds.find(dimension.dim_param()); form.isOptional && range != bounds.end())
        bounds.try_emplace(label, 0, range->second.second);
      shape.push_back(sizeNamed(label));
    }
    return shape;
  }

  std::string freshLabel(std::string name) {
    while (!labels.insert(name).second)
      name += '_';
    return name;
  }

  Expr sizeNamed(const std::string &label) {
    if (auto size = fixed.find(label); size != fixed.end())
      return size->second;
    symbols.insert(label);
    return Expr::symbol(label);
  }

  const std::map<std::string, std::vector<int64_t>> &shapes;
  std::map<std::string, int64_t> fixed;
  std::map<std::string, std::pair<int64_t, int64_t>> bounds;
  /// The labels that a run binds.
  llvm::StringSet<> symbols;
};

/// The attributes of each tensor that stands for an input or an output.
void describe(Builder &builder, StringRef name, const Form &form,
              SmallVector<DictionaryAttr> &attributes) {
  auto add = [&](StringRef role) {
    attributes.push_back(graph::Port{name, role}.attributes(builder.getContext()));
  };
  if (form.isOptional)
    add("presence");
  add(form.isSequence ? "elements" : "");
  if (form.isSequence)
    add("layout");
}

func::FuncOp mainOf(Builder &builder) { return cast<func::FuncOp>(builder.main->getParentOp()); }

} // namespace

Inputs fedInputs(const onnx::GraphProto &graph, const ImportOptions &options) {
  llvm::StringSet<> stored, seen;
  for (const onnx::TensorProto &initializer : graph.initializer())
    stored.insert(initializer.name());
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    stored.insert(initializer.values().name());
  Inputs inputs;
  for (const onnx::ValueInfoProto &input : graph.input()) {
    if (stored.contains(input.name()) && !options.shapes.contains(input.name()))
      continue;
    check(seen.insert(input.name()).second, "two inputs are named {0}", quote(input.name()));
    inputs.push_back(&input);
  }
  return inputs;
}

void declareInputs(Builder &builder, Scope &scope, const onnx::GraphProto &graph,
                   const ImportOptions &options) {
  Inputs inputs = fedInputs(graph, options);
  InputTypes types(inputs, options);
  SmallVector<DictionaryAttr> attributes;
  for (const onnx::ValueInfoProto *input : inputs) {
    try {
      Form form = Form::of(builder.getContext(), input->type());
      Location location = NameLoc::get(builder.getStringAttr(input->name()));
      Tensors parts;
      for (graph::TensorType type : types.of(builder, *input, form)) {
        checkSize(type.getShape(), type.getElementType());
        parts.emplace_back(builder, builder.main->addArgument(type, location));
      }
      if (form.isSequence)
        parts.back() = parts.back().merge(0, 2);
      scope.define(input->name(), assembleAll(form, parts).front());
      describe(builder, input->name(), form, attributes);
    } catch (const ImportError &error) {
      fail("input {0}: {1}", quote(input->name()), error.what());
    }
  }
  types.requireBounds(builder);
  for (const std::string &label : types.labels)
    builder.reserveSymbol(label);
  mainOf(builder).setType(builder.getFunctionType(builder.main->getArgumentTypes(), {}));
  mainOf(builder).setAllArgAttrs(attributes);
}

void returnOutputs(Builder &builder, const onnx::GraphProto &graph, ArrayRef<Datum> outputs) {
  Tensors parts;
  SmallVector<DictionaryAttr> attributes;
  for (auto [declared, output] : llvm::zip_equal(graph.output(), outputs)) {
    Form form = Form::of(output);
    form.isOptional |= declared.type().has_optional_type();
    form.flatten(output, parts);
    if (output.sequence) {
      Shape table{output.sequence->length(), Sequence::rowLength};
      parts.back() = parts.back().view(table, linearize(identityMap(table), table));
    }
    describe(builder, declared.name(), form, attributes);
  }
  auto results = llvm::to_vector_of<Value>(parts);
  func::ReturnOp::create(builder, builder.getUnknownLoc(), results);
  mainOf(builder).setType(
      builder.getFunctionType(builder.main->getArgumentTypes(), ValueRange(results).getTypes()));
  mainOf(builder).setAllResultAttrs(attributes);
}

} // namespace corbel::importer
