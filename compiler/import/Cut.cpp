// Cuts a graph at named tensors.

#include "compiler/import/Cut.h"

#include "compiler/import/Error.h"
#include "compiler/import/Schedule.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace corbel::importer {
namespace {

/// Each tensor of a graph, with its declaration if it has one.
using Tensors = MapVector<StringRef, const onnx::ValueInfoProto *>;

Tensors tensorsOf(const onnx::GraphProto &graph) {
  Tensors tensors;
  for (const onnx::NodeProto &node : graph.node())
    for (const std::string &name : node.output())
      tensors[name];
  for (const onnx::TensorProto &initializer : graph.initializer())
    tensors[initializer.name()];
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    tensors[initializer.values().name()];
  for (const onnx::ValueInfoProto &input : graph.input())
    tensors[input.name()] = &input;
  for (const auto *declarations : {&graph.value_info(), &graph.output()})
    for (const onnx::ValueInfoProto &value : *declarations)
      if (auto *found = tensors.find(value.name()); found != tensors.end())
        found->second = &value;
  tensors.erase("");
  return tensors;
}

[[noreturn]] void failNoTensor(const onnx::GraphProto &graph, const Tensors &tensors,
                               StringRef name) {
  for (const onnx::NodeProto &node : graph.node())
    if (!name.empty() && node.name() == name)
      fail("--outputs: {0} is a node, not a tensor; it produces {1}", quote(name),
           runtime::join(node.output(), quote));

  // Further off than this, a name is another tensor's and not a slip of the hand.
  unsigned distance = 4;
  std::string hint;
  for (StringRef other : make_first_range(tensors))
    if (unsigned edits = name.edit_distance(other, true, distance); edits < distance) {
      distance = edits;
      hint = "; did you mean " + quote(other) + "?";
    }
  fail("--outputs: the main graph has no tensor named {0}{1}", quote(name), hint);
}

} // namespace

void cutAt(onnx::GraphProto &graph, ArrayRef<std::string> lists) {
  Tensors tensors = tensorsOf(graph);
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> outputs;
  DenseSet<StringRef> chosen;
  for (StringRef list : lists) {
    SmallVector<StringRef> names{list};
    if (!tensors.contains(list))
      names = to_vector(split(list, ','));
    for (StringRef name : names) {
      if (!tensors.contains(name))
        failNoTensor(graph, tensors, name);
      check(chosen.insert(name).second, "--outputs names {0} twice", quote(name));
      onnx::ValueInfoProto &output = *outputs.Add();
      if (const onnx::ValueInfoProto *declared = tensors.lookup(name))
        output = *declared;
      output.set_name(name.str());
    }
  }
  graph.mutable_output()->Swap(&outputs);

  DenseSet<StringRef> needed = neededTensors(graph);
  auto &inputs = *graph.mutable_input();
  inputs.erase(remove_if(inputs, [&](const auto &input) { return !needed.contains(input.name()); }),
               inputs.end());
}

} // namespace corbel::importer
