// Makes the module of a model.

#include "compiler/import/Import.h"

#include "compiler/import/Cut.h"
#include "compiler/import/Parameters.h"
#include "compiler/import/Signature.h"

using namespace mlir;

namespace corbel::importer {
namespace {

DictionaryAttr metadataOf(OpBuilder &builder, const onnx::ModelProto &model) {
  NamedAttrList entries;
  for (const onnx::StringStringEntryProto &entry : model.metadata_props())
    if (!entry.key().empty())
      entries.set(entry.key(), builder.getStringAttr(entry.value()));
  return entries.getDictionary(builder.getContext());
}

OwningOpRef<ModuleOp> buildModule(MLIRContext &context, ModelFile &file, const Library &library,
                                  const ImportOptions &options,
                                  const std::optional<Parameters> &parameters, Guesses &guesses) {
  const onnx::GraphProto &graph = file.model().graph();

  Location unknown = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(unknown);
  auto main = func::FuncOp::create(unknown, "main", FunctionType::get(&context, {}, {}));
  module->push_back(main);
  Builder builder(main.addEntryBlock(), guesses);
  Scope::Model model{file, library, builder};
  Scope scope(model);
  declareInputs(builder, scope, graph, options);
  if (parameters)
    parameters->declare(builder, scope);
  returnOutputs(builder, graph, scope.build(graph));
  if (parameters)
    parameters->describe(*module);

  graph::eraseUnused(*builder.main);
  eraseUncalled(*module);
  (*module)->setAttr(metadataAttribute, metadataOf(builder, file.model()));
  if (SmallVector<Attribute> strings = builder.stringTable(); !strings.empty())
    (*module)->setAttr(graph::stringsAttribute, builder.getArrayAttr(strings));
  return module;
}

OwningOpRef<ModuleOp> importFile(MLIRContext &context, StringRef path,
                                 const ImportOptions &options) {
  ModelFile file(path);
  for (const std::string &functions : options.functions)
    file.readFunctions(functions);
  if (!options.outputs.empty())
    cutAt(*file.model().mutable_graph(), options.outputs);
  check(file.model().graph().output_size() > 0, "the graph has no outputs");
  Library library(file.model(), file.givenFunctions());
  survey(library, file.model().graph());

  std::optional<Parameters> parameters;
  if (options.trains)
    parameters.emplace(context, file, options.frozen, options.trainsWeights);
  Guesses guesses;
  return guesses.search(
      [&] { return buildModule(context, file, library, options, parameters, guesses); });
}

} // namespace
} // namespace corbel::importer

llvm::Expected<OwningOpRef<ModuleOp>> corbel::importModel(MLIRContext &context, StringRef path,
                                                          const ImportOptions &options) {
  context.loadDialect<graph::GraphDialect, func::FuncDialect>();
  try {
    return importer::importFile(context, path, options);
  } catch (const importer::ImportError &error) {
    return llvm::createStringError(runtime::printable(path) + ": " + error.what());
  }
}
