// Sorts nodes topologically, and leaves out the unused.

#include "compiler/import/Schedule.h"

#include "compiler/import/Error.h"

using namespace llvm;

namespace corbel::importer {
namespace {

using Names = SmallVector<StringRef>;
using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

Names outputsOf(const onnx::GraphProto &graph) {
  return map_to_vector(graph.output(), [](const auto &value) { return StringRef(value.name()); });
}

std::vector<int> schedule(const Nodes &nodes, const Names &outputs) {
  DenseMap<StringRef, int> producers;
  for (auto [position, node] : enumerate(nodes))
    for (const std::string &name : node.output())
      if (!name.empty() && !producers.try_emplace(name, position).second)
        fail("more than one node produces the tensor {0}", quote(name));
  auto producersOf = [&](const Names &names) {
    SmallVector<int> positions;
    for (StringRef name : names)
      if (auto found = producers.find(name); found != producers.end())
        positions.push_back(found->second);
    return positions;
  };

  enum class State : uint8_t { Unused, Needed, Waiting, Placed };
  std::vector<State> states(nodes.size(), State::Unused);
  std::vector<SmallVector<int>> sources(nodes.size());
  SmallVector<int> stack = producersOf(outputs);
  while (!stack.empty())
    if (int node = stack.pop_back_val();
        std::exchange(states[node], State::Needed) == State::Unused) {
      sources[node] = producersOf(readBy(nodes[node]));
      append_range(stack, sources[node]);
    }

  std::vector<int> order;
  auto visit = [&](int node) {
    if (states[node] == State::Waiting)
      fail("the graph has a cycle through node {0}", quote(nameOf(nodes[node], node)));
    if (states[node] == State::Needed) {
      states[node] = State::Waiting;
      stack.push_back(node);
    }
  };
  for (int root : seq(nodes.size())) {
    visit(root);
    while (!stack.empty()) {
      if (int node = stack.back(); !sources[node].empty()) {
        visit(sources[node].pop_back_val());
      } else {
        states[node] = State::Placed;
        order.push_back(stack.pop_back_val());
      }
    }
  }
  return order;
}

} // namespace

DenseSet<StringRef> definedIn(const onnx::GraphProto &graph) {
  DenseSet<StringRef> names;
  for (const onnx::ValueInfoProto &input : graph.input())
    names.insert(input.name());
  for (const onnx::TensorProto &initializer : graph.initializer())
    names.insert(initializer.name());
  for (const onnx::SparseTensorProto &initializer : graph.sparse_initializer())
    names.insert(initializer.values().name());
  for (const onnx::NodeProto &node : graph.node())
    names.insert(node.output().begin(), node.output().end());
  return names;
}

Names readBy(const onnx::NodeProto &node) {
  Names names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (!attribute.has_g())
      continue;
    const onnx::GraphProto &graph = attribute.g();
    Names read = outputsOf(graph);
    for (const onnx::NodeProto &inner : graph.node())
      append_range(read, readBy(inner));
    DenseSet<StringRef> local = definedIn(graph);
    copy_if(read, std::back_inserter(names), [&](StringRef name) { return !local.contains(name); });
  }
  return names;
}

std::vector<int> schedule(const onnx::GraphProto &graph) {
  DenseSet<StringRef> given;
  for (const onnx::ValueInfoProto &input : graph.input())
    given.insert(input.name());
  for (const onnx::TensorProto &initializer : graph.initializer())
    given.insert(initializer.name());
  for (auto [position, node] : enumerate(graph.node()))
    for (const std::string &name : node.output())
      if (!name.empty() && given.contains(name))
        fail("node {0} produces the tensor {1}, which is already an input or an initializer",
             quote(nameOf(node, int(position))), quote(name));
  return schedule(graph.node(), outputsOf(graph));
}

std::vector<int> schedule(const onnx::FunctionProto &function) {
  return schedule(function.node(), Names(function.output().begin(), function.output().end()));
}

DenseSet<StringRef> neededTensors(const onnx::GraphProto &graph) {
  DenseSet<StringRef> needed(from_range, outputsOf(graph));
  for (int position : schedule(graph))
    needed.insert_range(readBy(graph.node(position)));
  return needed;
}

std::string nameOf(const onnx::NodeProto &node, int position) {
  return node.name().empty() ? node.op_type() + "_" + std::to_string(position) : node.name();
}

} // namespace corbel::importer
