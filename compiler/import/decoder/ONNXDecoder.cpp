// Supplies an ONNX decoder's inputs, by the names that exporters give them.

#include "compiler/import/decoder/ONNXDecoder.h"

#include "compiler/decoder/Decoder.h"
#include "compiler/import/Cut.h"
#include "compiler/import/Signature.h"

using namespace mlir;

namespace corbel::importer {
namespace {

enum class Role : uint8_t { Tokens, Mask, Positions, Cache, UsesCache, Unknown };

Role roleOf(StringRef name) {
  return llvm::StringSwitch<Role>(name)
      .Cases({"input_ids", "tokens", "ids"}, Role::Tokens)
      .Case("attention_mask", Role::Mask)
      .Cases({"position_ids", "cache_position"}, Role::Positions)
      .Case("use_cache_branch", Role::UsesCache)
      .Default(name.contains("past") || name.contains("cache") ? Role::Cache : Role::Unknown);
}

/// The last axis but one is the length. Of the other open ones the last is a head's size, which
/// newer GenAI models leave to their attention, and any other is the batch.
Tensor addCache(Builder &builder, const onnx::ValueInfoProto &input, Type element) {
  const auto &dimensions = input.type().tensor_type().shape().dim();
  auto isOpen = [&](int axis) { return dimensions[axis].dim_value() <= 0; };
  int rank = dimensions.size();
  check(rank >= 3 && isOpen(rank - 2),
        "a cache must have a dynamic length as its last dimension but one");
  Shape shape;
  for (int axis : llvm::seq(rank - 2))
    shape.push_back(isOpen(axis) ? 1 : dimensions[axis].dim_value());
  shape.append({decoder::past(),
                isOpen(rank - 1) ? decoder::count("head_size") : dimensions[rank - 1].dim_value()});
  return {builder, graph::addArgument(cast<func::FuncOp>(builder.main->getParentOp()),
                                      {input.name()}, graph::TensorType::get(shape, element))};
}

Tensor supply(const onnx::ValueInfoProto &input, Tensor tokens) {
  Builder &builder = tokens.builder();
  Form form = Form::of(builder.getContext(), input.type());
  check(!form.isSequence && !form.isOptional, "it is not a tensor");
  int rank = input.type().tensor_type().shape().dim_size();
  auto row = [&](Expr length) {
    Shape shape(std::max(rank - 1, 0), 1);
    shape.push_back(length);
    return shape;
  };
  Shape shape = row(decoder::tokens());
  switch (roleOf(input.name())) {
  case Role::Tokens:
    return tokens.reshape(shape).cast(form.type);
  case Role::Mask:
    check(rank == 2, "it is not [batch, length]");
    return builder.splat(1, form.type, row(decoder::past() + decoder::tokens()));
  case Role::Positions:
    return builder.iota(decoder::past() + identityMap(shape).back(), shape).cast(form.type);
  case Role::Cache:
    return addCache(builder, input, form.type);
  case Role::UsesCache:
    return builder.splat(1, form.type, Shape(rank, 1));
  case Role::Unknown:
    break;
  }
  fail("a decoder can take only input_ids, attention_mask, position_ids and past keys and values");
}

} // namespace

bool ONNXDecoder::takes(ArrayRef<StringRef> inputs) {
  auto roles = llvm::map_to_vector(inputs, roleOf);
  return llvm::is_contained(roles, Role::Tokens) && llvm::is_contained(roles, Role::Cache) &&
         !llvm::is_contained(roles, Role::Unknown);
}

ONNXDecoder::ONNXDecoder(StringRef path, const ImportOptions &options) : file(path) {
  for (const std::string &functions : options.functions)
    file.readFunctions(functions);
  onnx::GraphProto &graph = *file.model().mutable_graph();
  auto isCache = [](const onnx::ValueInfoProto *input) {
    return roleOf(input->name()) == Role::Cache;
  };
  check(llvm::any_of(fedInputs(graph), isCache) && graph.output_size() > 0,
        "it is not a decoder with a cache, as it has no input such as past_key_values.0.key; "
        "export it with one, as `optimum-cli export onnx --task text-generation-with-past` does");
  auto isLogits = [](const onnx::ValueInfoProto &output) { return output.name() == "logits"; };
  cutAt(graph, {llvm::any_of(graph.output(), isLogits) ? "logits" : graph.output(0).name()});
  survey(library.emplace(file.model(), file.givenFunctions()), graph);
}

Tensor ONNXDecoder::logitsOf(Tensor tokens) {
  Builder &builder = tokens.builder();
  builder.isDecoder = true;
  const onnx::GraphProto &graph = file.model().graph();
  Scope::Model model{file, *library, builder};
  Scope scope(model);
  for (const onnx::ValueInfoProto *input : fedInputs(graph)) {
    try {
      builder.location = NameLoc::get(builder.getStringAttr(input->name()));
      scope.define(input->name(), supply(*input, tokens));
    } catch (const ImportError &error) {
      fail("input {0}: {1}", quote(input->name()), error.what());
    }
  }
  Tensor logits = scope.build(graph).front().asTensor("the logits");
  check(logits.isFloat() && logits.rank() >= 2 && logits.size(-1).isConstant() &&
            product(logits.shape().drop_back()) == decoder::tokens(),
        "the logits are {0}, and must have a row for each token", logits);
  return logits.reshape({decoder::tokens(), logits.size(-1)});
}

} // namespace corbel::importer
