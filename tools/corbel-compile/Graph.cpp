// From what the command line names to the graph that all targets start from.

#include "tools/corbel-compile/Graph.h"

#include "compiler/Passes.h"
#include "compiler/Pipeline.h"
#include "dialects/graph/Graph.h"
#include "runtime/support/Text.h"
#include "tools/corbel-compile/Hub.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;
using llvm::Error;

namespace corbel {

Error runPasses(ModuleOp module, function_ref<void(OpPassManager &)> add) {
  std::string diagnostics;
  ScopedDiagnosticHandler handler(module.getContext(), [&](Diagnostic &diagnostic) {
    llvm::raw_string_ostream(diagnostics) << '\n' << diagnostic.getLocation() << ": " << diagnostic;
  });
  PassManager passes(module.getContext());
  add(passes);
  if (failed(passes.run(module)))
    return llvm::createStringError("internal error; -O0 may be a way round it:" + diagnostics);
  return Error::success();
}

namespace {

using Graph = llvm::Expected<OwningOpRef<ModuleOp>>;

class GraphBuilder {
public:
  GraphBuilder(MLIRContext &context, const CompileOptions &options)
      : context(context), options(options) {}

  Graph run() {
    std::string path = options.model;
    if (Error error = isHubName(path) ? download(options.model).moveInto(path) : Error::success())
      return error;
    if (options.import.trains)
      return buildStep(path);
    if (options.generates == true || llvm::sys::fs::is_directory(path))
      return buildDecoder(path);
    Graph graph = buildModel();
    if (graph && options.generates != false && looksLikeDecoder(**graph, options.model))
      addDecoder(**graph);
    return graph;
  }

private:
  Graph buildModel() {
    Graph graph = importModel(context, options.model, options.import);
    if (!graph)
      return graph;
    (*graph)->walk([&](graph::RequireOp require) {
      if (require->hasAttr(warningAttribute))
        warn("one branch will fail the runs that take it: " + require.getMessage().str());
    });
    if (Error error = simplify(**graph, options.optimize))
      return error;
    if (Error error = narrowAndShard(**graph))
      return error;
    return graph;
  }

  Graph buildDecoder(const std::string &path) {
    if (options.emit == Emit::StaticLibrary || options.fixesSignature())
      return llvm::createStringError("a language model takes no --dim, --shape or --outputs, and "
                                     "cannot be a static library");
    if (options.generates == false)
      return llvm::createStringError("--no-generate needs an ONNX file, not a folder");
    DecoderOptions own = options.decoder;
    own.warn = [&](const std::string &text) { warn(text); };
    Graph graph = importDecoder(context, path, own, options.import);
    if (!graph)
      return graph;
    // Attention has to be recognised, even with -O0.
    if (Error error = simplify(**graph, /*optimize=*/true))
      return error;
    if (hasOwnCache(**graph))
      if (Error error = runChecks(**graph, createCacheAttention({own.maxLength == 0})))
        return error;
    if (Error error = narrowAndShard(**graph))
      return error;
    if (Error error = runPasses(**graph, [&](OpPassManager &passes) {
          addDecoderPasses(passes, options.weights, options.cache);
        }))
      return error;
    return graph;
  }

  Graph buildStep(const std::string &path) {
    bool isFolder = llvm::sys::fs::is_directory(path);
    if (isFolder && (options.import.trainsWeights || options.fixesSignature()))
      return llvm::createStringError("to train a language model's folder, give --lora, and no "
                                     "--dim, --shape or --outputs");
    Graph graph = isFolder ? importDecoder(context, path, options.decoder)
                           : importModel(context, path, options.import);
    if (!graph)
      return graph;
    if (isFolder && hasOwnCache(**graph))
      return llvm::createStringError(runtime::printable(path) +
                                     " has no safetensors; name its ONNX file instead");
    if (Error error = runChecks(**graph, [&](OpPassManager &passes) {
          if (isFolder)
            passes.addPass(training::createWholeSequences());
          addStepPasses(passes, options.step, options.weights, options.optimize);
        }))
      return error;
    if (Error error = narrowAndShard(**graph))
      return error;
    return graph;
  }

  /// Nothing says how the model will be used, so it can both run as it is and generate.
  void addDecoder(ModuleOp model) {
    Graph decoder = buildDecoder(options.model);
    if (!decoder) {
      llvm::errs() << "warning: the artifact can run, but not generate: "
                   << llvm::toString(decoder.takeError()) << '\n';
      return;
    }
    model.getBody()->getOperations().splice(model.end(), (*decoder)->getBody()->getOperations());
    for (NamedAttribute named : (**decoder)->getAttrs())
      model->setAttr(named.getName(), named.getValue());
  }

  static Error simplify(ModuleOp graph, bool optimize) {
    return runPasses(graph, [&](OpPassManager &passes) { addGraphPasses(passes, optimize); });
  }

  Error narrowAndShard(ModuleOp graph) const {
    if (options.precision != "fp32")
      if (Error error = runPasses(graph, [&](OpPassManager &passes) {
            passes.addPass(createNarrowFloats({options.precision}));
          }))
        return error;
    return options.devices > 1 ? runChecks(graph, createShardTensors({options.devices}))
                               : Error::success();
  }

  /// For passes whose errors are the user's.
  Error runChecks(ModuleOp graph, std::unique_ptr<Pass> pass) const {
    return runChecks(graph, [&](OpPassManager &passes) { passes.addPass(std::move(pass)); });
  }

  Error runChecks(ModuleOp graph, function_ref<void(OpPassManager &)> add) const {
    std::string cause;
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) { cause = error.str(); });
    PassManager passes(&context);
    add(passes);
    if (failed(passes.run(graph)))
      return llvm::createStringError(runtime::printable(options.model + ": " + cause));
    return Error::success();
  }

  void warn(const std::string &text) const {
    llvm::errs() << "warning: " << runtime::printable(options.model) << ": " << text << '\n';
  }

  MLIRContext &context;
  const CompileOptions &options;
};

} // namespace

Graph buildGraph(MLIRContext &context, const CompileOptions &options) {
  return GraphBuilder(context, options).run();
}

} // namespace corbel
