// Looks over a whole model before anything is built.

#include "compiler/import/Survey.h"

#include "compiler/import/Limits.h"
#include "compiler/import/Schedule.h"
#include "compiler/import/Schemas.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

namespace corbel::importer {
namespace {

template <typename Proto> Opsets importedOpsets(const Proto &proto, Opsets opsets) {
  for (const onnx::OperatorSetIdProto &opset : proto.opset_import())
    opsets[domainOf(opset.domain())] = opset.version();
  check(opsets.lookup("") <= newestOpset,
        "opset {0} is newer than the newest supported, {1}; export the model for an older one",
        opsets.lookup(""), newestOpset);
  return opsets;
}

std::array<StringRef, 3> keyOf(const onnx::FunctionProto &function) {
  return {domainOf(function.domain()), function.name(), function.overload()};
}

std::array<StringRef, 3> keyOf(const onnx::NodeProto &node) {
  return {domainOf(node.domain()), node.op_type(), node.overload()};
}

/// What a user can do about a whole domain; empty if there is nothing special to say.
StringRef adviceOn(StringRef domain) {
  return StringSwitch<StringRef>(domain)
      .Case("ai.onnx.ml", "ai.onnx.ml, classical machine learning, is out of scope for now.")
      .Cases({"ai.onnx.training", "ai.onnx.preview.training"},
             "Training is out of scope; export the model for inference.")
      .Case("com.microsoft.nchwc",
            "ONNX Runtime wrote com.microsoft.nchwc for one kind of CPU; use the original model, "
            "or save it at the level ORT_ENABLE_EXTENDED.")
      .Default("");
}

[[noreturn]] void failAt(const onnx::NodeProto &node, int position, StringRef cause) {
  fail("node {0} ({1}): {2}", quote(nameOf(node, position)), printable(operatorName(node)), cause);
}

/// Building finds these too, but in a branch it would blame the inputs that lead there.
void checkTensorsAreDefined(const onnx::GraphProto &graph) {
  DenseSet<StringRef> defined = definedIn(graph);
  for (int position : schedule(graph))
    for (StringRef name : readBy(graph.node(position)))
      if (!name.empty() && !defined.contains(name))
        failAt(graph.node(position), position, "nothing defines the tensor " + quote(name));
}

class Survey {
public:
  explicit Survey(const Library &library) : library(library) {}

  /// Returns the number of nodes, with functions inlined.
  template <typename Body> int64_t visit(const Body &body, const Opsets &opsets, int depth) {
    check(depth <= maxNesting, "subgraphs and functions are nested more than {0} deep", maxNesting);
    int64_t count = 0;
    for (int position : schedule(body)) {
      const onnx::NodeProto &node = body.node(position);
      if (library.findOperator(node, opsets))
        checkOperator(node, position, opsets);
      else if (const onnx::FunctionProto *function = library.findFunction(node))
        count += visitFunction(*function, depth);
      else
        noteUnsupported(node, position, opsets);
      for (const onnx::AttributeProto &attribute : node.attribute())
        if (attribute.has_g())
          count += visit(attribute.g(), opsets, depth + 1);
      check(++count <= maxNodes, "the model has more than {0} nodes, with its functions inlined",
            maxNodes);
    }
    return count;
  }

  void report() const {
    if (unsupported.empty())
      return;
    std::string message =
        unsupported.size() == 1 ? "an operator is not supported:" : "operators are not supported:";
    for (const auto &[name, nodes] : unsupported)
      message += formatv("\n  {0}: {1} {2}", name, nodes.size() == 1 ? "node" : "nodes",
                         join(nodes, ", "));
    for (StringRef line : advice)
      message += "\n" + line.str();
    throw ImportError(message + "\nDefine an operator as an ONNX function with --functions FILE, "
                                "or cut the graph before it with --outputs NAME,...");
  }

private:
  static void checkOperator(const onnx::NodeProto &node, int position, const Opsets &opsets) {
    try {
      checkAgainstSchema(node, opsets.lookup(""));
    } catch (const ImportError &error) {
      failAt(node, position, error.what());
    }
  }

  void noteUnsupported(const onnx::NodeProto &node, int position, const Opsets &opsets) {
    unsupported[describe(node, opsets)].push_back(quote(nameOf(node, position)));
    if (StringRef line = adviceOn(node.domain()); !line.empty())
      advice.insert(line);
  }

  int64_t visitFunction(const onnx::FunctionProto &function, int depth) {
    constexpr int64_t inProgress = -1;
    auto [entry, isNew] = functionSizes.try_emplace(&function, inProgress);
    if (isNew)
      entry->second = visit(function, library.opsets(function), depth + 1);
    check(entry->second != inProgress, "the function {0} is recursive", quote(function.name()));
    return entry->second;
  }

  static std::string describe(const onnx::NodeProto &node, const Opsets &opsets) {
    std::string name = operatorName(node);
    if (!Registry::get().find(name, INT64_MAX))
      return printable(name);
    auto opset = opsets.find(domainOf(node.domain()));
    if (opset == opsets.end())
      return name + ", whose domain is missing from the model's `opset_import`";
    return formatv("{0} in opset {1}", name, opset->second);
  }

  const Library &library;
  std::map<const onnx::FunctionProto *, int64_t> functionSizes;
  /// The nodes of each operator.
  std::map<std::string, std::vector<std::string>> unsupported;
  SetVector<StringRef> advice;
};

} // namespace

StringRef domainOf(StringRef spelling) { return spelling == "ai.onnx" ? "" : spelling; }

std::string operatorName(const onnx::NodeProto &node) {
  return domainOf(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

Library::Library(const onnx::ModelProto &model, ArrayRef<onnx::FunctionProto> given)
    : modelOpsets(importedOpsets(model, {})) {
  for (const onnx::FunctionProto &function : model.functions())
    functions[keyOf(function)] = &function;
  for (const onnx::FunctionProto &function : given)
    functions[keyOf(function)] = givenFunctions[keyOf(function)] = &function;
}

const Operator *Library::findOperator(const onnx::NodeProto &node, const Opsets &opsets) const {
  if (givenFunctions.contains(keyOf(node)))
    return nullptr;
  return Registry::get().find(operatorName(node), opsets.lookup(domainOf(node.domain())));
}

const onnx::FunctionProto *Library::findFunction(const onnx::NodeProto &node) const {
  auto found = functions.find(keyOf(node));
  return found == functions.end() ? nullptr : found->second;
}

Opsets Library::opsets(const onnx::FunctionProto &function) const {
  return importedOpsets(function, modelOpsets);
}

void survey(const Library &library, const onnx::GraphProto &graph) {
  Survey survey(library);
  survey.visit(graph, library.opsets(), 1);
  survey.report();
  checkTensorsAreDefined(graph);
}

} // namespace corbel::importer
