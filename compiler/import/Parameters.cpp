// Chooses what to train. ONNX does not tell a parameter from any other constant, so this goes by
// how each is used. corbel/_export/graphs.py follows the changes to the graph.

#include "compiler/import/Parameters.h"

#include "compiler/import/Schedule.h"
#include "compiler/import/StoredTensors.h"
#include "compiler/training/Attributes.h"
#include "dialects/graph/Ports.h"

using namespace mlir;

namespace corbel::importer {
namespace {

/// No weight is this far below zero, and masks of attention are.
constexpr double maskedScore = -1e4;

bool isFloat(const onnx::TensorProto &tensor) {
  using Proto = onnx::TensorProto;
  return llvm::is_contained({Proto::FLOAT, Proto::DOUBLE, Proto::FLOAT16, Proto::BFLOAT16},
                            tensor.data_type());
}

/// Whether PyTorch's exporters have made the name up, as they do for what they fold.
bool isMadeUp(StringRef name) { return name.starts_with("val_") || name.starts_with("onnx::"); }

/// Whether it is the name of a buffer or a number that common models have.
bool namesConstant(StringRef name) {
  StringRef last = name.substr(name.find_last_of("./") + 1);
  return llvm::is_contained({"inv_freq", "running_mean", "running_var", "eps", "epsilon"}, last);
}

/// Whether such a read says nothing of what the tensor is.
bool isNeutral(const onnx::NodeProto &node, size_t position) {
  StringRef kind = node.op_type();
  return llvm::is_contained({"Identity", "Shape", "Size", "Equal"}, kind) ||
         kind.starts_with("Less") || kind.starts_with("Greater") ||
         (kind == "CastLike" && position == 1);
}

/// The module that PyTorch's exporter says a node is from. Its list ends with that and the node.
StringRef moduleOf(const onnx::NodeProto &node) {
  for (const onnx::StringStringEntryProto &entry : node.metadata_props())
    if (entry.key() == "pkg.torch.onnx.name_scopes")
      return StringRef(entry.value()).rsplit("', '").first.rsplit('\'').second;
  return "";
}

/// Whether an operator takes a setting or a statistic there.
bool isSetting(const onnx::NodeProto &node, size_t position) {
  StringRef kind = node.op_type();
  size_t first = llvm::StringSwitch<size_t>(kind)
                     .Cases({"Range", "OneHot"}, 0)
                     .Cases({"Clip", "Pad", "Pow", "Resize", "Upsample", "Dropout"}, 1)
                     .Cases({"MatMulNBits", "GatherBlockQuantized", "RotaryEmbedding"}, 1)
                     .Cases({"QuantizeLinear", "DequantizeLinear"}, 1)
                     .Cases({"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}, 1)
                     .Case("BatchNormalization", 3)
                     .Default(kind.starts_with("QLinear") ? 0 : SIZE_MAX);
  return position >= first;
}

bool matches(StringRef pattern, StringRef name) {
  auto isBorder = [&](size_t position) {
    return position == 0 || position == name.size() || llvm::is_contained("./", name[position]) ||
           llvm::is_contained("./", name[position - 1]);
  };
  // The places in the name at which the pattern so far can end.
  std::vector<bool> ends(name.size() + 1);
  for (size_t position : llvm::seq(ends.size()))
    ends[position] = isBorder(position);
  for (char c : pattern) {
    std::vector<bool> next(ends.size());
    for (size_t position : llvm::seq(ends.size()))
      next[position] = c == '*' ? ends[position] || (position > 0 && next[position - 1])
                                : position > 0 && ends[position - 1] && name[position - 1] == c;
    ends = std::move(next);
  }
  return !pattern.empty() && llvm::any_of(llvm::seq(ends.size()), [&](size_t position) {
    return ends[position] && isBorder(position);
  });
}

Tensor addState(Builder &builder, StringRef name, Tensor initial, bool isTrained) {
  // Small updates would be lost in 16 bits.
  Tensor wide = initial.widen();
  std::optional<HostTensor> elements = evaluate(wide);
  check(elements.has_value(), "there is too little memory for the parameter {0}", quote(name));
  Value start = createConstant(builder, builder.location, std::move(*elements));
  auto main = cast<func::FuncOp>(builder.main->getParentOp());
  BlockArgument state = graph::addArgument(main, {name, training::ownedRole}, graph::typeOf(wide));
  main.setArgAttr(state.getArgNumber(), training::initialAttribute,
                  start.getDefiningOp<graph::ConstantOp>().getValue());
  if (isTrained)
    main.setArgAttr(state.getArgNumber(), training::trainedAttribute, builder.getUnitAttr());
  return Tensor(builder, state).cast(initial.type());
}

} // namespace

bool NamePatterns::match(ArrayRef<StringRef> names) {
  constexpr size_t maxExamples = 8;
  if (examples.size() < maxExamples)
    examples.push_back(names.front());
  bool found = false;
  for (auto [number, pattern] : llvm::enumerate(patterns))
    if (llvm::any_of(names, [&](StringRef name) { return matches(pattern, name); }))
      found = hasMatched[number] = true;
  return found;
}

void NamePatterns::checkAllMatched(StringRef thing) const {
  for (auto [number, pattern] : llvm::enumerate(patterns))
    check(hasMatched[number], "{0} {1} matches no {2}; {3}", flag, quote(pattern), thing,
          examples.empty() ? "there is none" : "the first are " + runtime::join(examples, quote));
}

Tensor addParameter(Builder &builder, StringRef name, Tensor initial) {
  return addState(builder, name, initial, /*isTrained=*/true);
}

Parameters::Parameters(MLIRContext &context, ModelFile &file, ArrayRef<std::string> frozen,
                       bool trainsWeights)
    : context(context), file(file), graph(*file.model().mutable_graph()) {
  nameNodes();
  for (const onnx::TensorProto &initializer : graph.initializer())
    initializers[initializer.name()] = &initializer;
  if (trainsWeights) {
    untieUniformVectors();
    choose(frozen);
  }
  for (int position : schedule(graph)) {
    onnx::NodeProto &node = *graph.mutable_node(position);
    if (operatorName(node) == "BatchNormalization")
      useBatchStatistics(node);
    else if (operatorName(node) == "Dropout")
      dropAtRandom(node);
  }
}

/// A node whose name is missing or not its own takes that of its first result.
void Parameters::nameNodes() {
  llvm::StringMap<int> counts;
  for (const onnx::NodeProto &node : graph.node())
    ++counts[node.name()];
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    if (node.output_size() > 0 && (node.name().empty() || counts[node.name()] > 1))
      node.set_name(node.output(0));
    for (const std::string &output : node.output())
      producers[output] = &node;
  }
}

/// Exporters store equal tensors once, and in a new model all norms have the same ones and zeros.
/// Each reader gets a copy, whose name ends in "@" + its first result + ":" + the position.
void Parameters::untieUniformVectors() {
  llvm::StringMap<int> uses;
  for (const onnx::NodeProto &node : graph.node())
    for (const std::string &input : node.input())
      ++uses[input];
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (auto [position, input] : llvm::enumerate(*node.mutable_input())) {
      const onnx::TensorProto *shared = initializers.lookup(input);
      if (!shared || uses[input] < 2 || shared->dims_size() != 1 || node.output_size() == 0 ||
          !isFloat(*shared) || !isUniform(*shared))
        continue;
      std::string stem = node.op_type() == "Identity" ? node.output(0) : input;
      input = llvm::formatv("{0}@{1}:{2}", stem, node.output(0), position);
      addInitializer(input, *shared);
      stems[input] = stem;
    }
}

void Parameters::choose(ArrayRef<std::string> frozen) {
  NamePatterns patterns("--freeze", frozen);
  DenseSet<const onnx::TensorProto *> settings;
  llvm::MapVector<const onnx::TensorProto *, SmallVector<StringRef>> candidates;
  for (int number : schedule(graph)) {
    const onnx::NodeProto &node = graph.node(number);
    for (auto [position, input] : llvm::enumerate(readBy(node))) {
      const onnx::TensorProto *tensor = rootOf(input, {"Identity", "Cast", "CastLike"});
      if (!tensor || tensor->dims_size() == 0 || !isFloat(*tensor) || isNeutral(node, position))
        continue;
      StringRef name = tensor->name();
      if (auto stem = stems.find(name); stem != stems.end())
        name = stem->second;
      // As attention's scale is, and the ones and zeros of a norm that has no parameters.
      bool isNumber = isMadeUp(name) && isUniform(*tensor) &&
                      !llvm::is_contained({"MatMul", "Gemm", "Conv"}, StringRef(node.op_type()));
      if (isNumber || isSetting(node, position) || namesConstant(name))
        settings.insert(tensor);
      candidates[tensor].append({name, node.name(), moduleOf(node)});
    }
  }
  auto isMask = [&](const onnx::TensorProto &tensor) {
    HostTensor host = read(tensor);
    return llvm::any_of(llvm::seq(host.size()),
                        [&](int64_t i) { return host.floatAt(i) <= maskedScore; });
  };
  for (const auto &[tensor, names] : candidates)
    if (!patterns.match(names) && !settings.contains(tensor) && !isMask(*tensor))
      trained.insert(tensor);
  patterns.checkAllMatched("parameter");
}

/// A BatchNorm whose scale is frozen keeps to its stored statistics.
void Parameters::useBatchStatistics(onnx::NodeProto &node) {
  constexpr int scale = 1, mean = 3, variance = 4;
  auto isFree = [&](int position) {
    const onnx::TensorProto *tensor = rootOf(node.input(position));
    return tensor && !statistics.contains(tensor);
  };
  bool adapts = node.input_size() > variance && trained.contains(rootOf(node.input(scale))) &&
                isFree(mean) && isFree(variance) &&
                rootOf(node.input(mean)) != rootOf(node.input(variance));
  auto *attributes = node.mutable_attribute();
  attributes->erase(llvm::remove_if(*attributes,
                                    [](const onnx::AttributeProto &attribute) {
                                      return attribute.name() == "training_mode" ||
                                             attribute.name() == "is_test";
                                    }),
                    attributes->end());
  node.mutable_output()->DeleteSubrange(1, node.output_size() - 1);
  if (!adapts)
    return;
  onnx::AttributeProto &mode = *node.add_attribute();
  mode.set_name("training_mode");
  mode.set_type(onnx::AttributeProto::INT);
  mode.set_i(1);
  for (int position : {mean, variance}) {
    statistics.insert(rootOf(node.input(position)));
    node.add_output(statistics.back()->name() + "@next");
    graph.add_output()->set_name(node.output(node.output_size() - 1));
  }
}

void Parameters::dropAtRandom(onnx::NodeProto &node) {
  auto setInput = [&](int position, const onnx::TensorProto &value) {
    while (node.input_size() <= position)
      node.add_input();
    node.set_input(position, llvm::formatv("{0}@{1}", node.output(0), position));
    addInitializer(node.input(position), value);
  };
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.name() == "ratio") {
      onnx::TensorProto ratio;
      ratio.set_data_type(onnx::TensorProto::FLOAT);
      ratio.add_float_data(attribute.f());
      setInput(1, ratio);
    }
  onnx::TensorProto yes;
  yes.set_data_type(onnx::TensorProto::BOOL);
  yes.add_int32_data(1);
  setInput(2, yes);
}

void Parameters::addInitializer(const std::string &name, onnx::TensorProto tensor) {
  check(!initializers.contains(name) && !producers.contains(name),
        "training needs the name {0}, which the model has already", quote(name));
  tensor.set_name(name);
  initializers[name] = &(*graph.add_initializer() = std::move(tensor));
}

const onnx::TensorProto *Parameters::rootOf(StringRef name, ArrayRef<StringRef> through) const {
  // The count ends a cycle among nodes that nothing needs.
  for (int steps = 0; steps < graph.node_size(); ++steps) {
    const onnx::NodeProto *node = producers.lookup(name);
    if (!node || node->input_size() == 0 || !llvm::is_contained(through, node->op_type()))
      break;
    name = node->input(0);
  }
  return initializers.lookup(name);
}

bool Parameters::isUniform(const onnx::TensorProto &tensor) const {
  HostTensor host = read(tensor);
  return llvm::all_of(llvm::seq(host.size()),
                      [&](int64_t i) { return host.floatAt(i) == host.floatAt(0); });
}

HostTensor Parameters::read(const onnx::TensorProto &tensor) const {
  return readTensor(&context, file, tensor);
}

void Parameters::declare(Builder &builder, Scope &scope) const {
  for (const onnx::TensorProto *tensor :
       llvm::concat<const onnx::TensorProto *const>(trained, statistics))
    scope.define(tensor->name(), addState(builder, tensor->name(), builder.constant(read(*tensor)),
                                          trained.contains(tensor)));
}

void Parameters::describe(ModuleOp module) const {
  mlir::Builder b(&context);
  auto main = module.lookupSymbol<func::FuncOp>("main");
  unsigned result = main.getNumResults() - statistics.size();
  for (const onnx::TensorProto *tensor : statistics)
    main.setResultAttrs(result++,
                        graph::Port{tensor->name(), training::ownedRole}.attributes(&context));

  llvm::StringSet<> seen;
  NamedAttrList operators, modules, matrices;
  for (const onnx::NodeProto &node : graph.node()) {
    if (node.name().empty() || !seen.insert(node.name()).second)
      continue;
    operators.append(node.name(), b.getStringAttr(operatorName(node)));
    modules.append(node.name(), b.getStringAttr(moduleOf(node)));
    if (llvm::is_contained({"MatMul", "Gemm", "MatMulNBits"}, StringRef(node.op_type())) &&
        node.input_size() > 1) {
      const onnx::TensorProto *root =
          rootOf(node.input(1), {"Identity", "Transpose", "Cast", "DequantizeLinear"});
      matrices.append(node.name(), b.getStringAttr(root ? root->name() : node.input(1)));
    }
  }
  module->setAttr(training::operatorsAttribute, operators.getDictionary(&context));
  module->setAttr(training::modulesAttribute, modules.getDictionary(&context));
  module->setAttr(training::matricesAttribute, matrices.getDictionary(&context));
}

} // namespace corbel::importer
