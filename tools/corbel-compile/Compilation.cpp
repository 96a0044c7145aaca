// From the graph to what the command line asks for: an artifact, a library or text.

#include "tools/corbel-compile/Compilation.h"

#include "compiler/Pipeline.h"
#include "compiler/package/Packager.h"
#include "compiler/tuning/TuningFile.h"
#include "targets/Targets.h"
#include "targets/cpu/library/StaticLibrary.h"
#include "targets/llvm/TemporaryFolder.h"
#include "tools/corbel-compile/Graph.h"
#include "tools/corbel-compile/Progress.h"
#include "tools/corbel-compile/Tuner.h"

#include "llvm/Support/FileSystem.h"

using namespace mlir;
using llvm::Error;

namespace corbel {
namespace {

using Targets = SmallVector<std::shared_ptr<const Target>>;

llvm::Expected<Targets> createTargets(const CompileOptions &options) {
  Targets targets;
  for (const std::string &name : options.targets) {
    std::shared_ptr<const Target> target;
    if (Error error = createTarget(name, options.target).moveInto(target))
      return error;
    if (options.emit == Emit::StaticLibrary && target->driver() != "cpu")
      return llvm::createStringError("a static library holds only code for CPUs, and \"" + name +
                                     "\" needs a driver; compile an artifact, and link libcorbel");
    if (llvm::none_of(targets, [&](const auto &other) { return other->name() == target->name(); }))
      targets.push_back(target);
  }
  return targets;
}

Error publish(const std::string &text, const std::string &path) {
  if (path.empty() || path == "-") {
    // A reader that has seen enough, as `head` does, is no failure.
    bool isWritten =
        std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
    if (!isWritten && errno != EPIPE)
      return llvm::createFileError("standard output", llvm::errnoAsErrorCode());
    return Error::success();
  }
  try {
    platform::AtomicFile file(path);
    file.append(std::as_bytes(std::span(text)));
    file.commit();
  } catch (const std::exception &error) {
    return llvm::createStringError(error.what());
  }
  return Error::success();
}

class Compilation {
public:
  explicit Compilation(const CompileOptions &options) : options(options) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadAllAvailableDialects();
  }

  Error run() {
    llvm::Expected<Targets> targets = createTargets(options);
    if (!targets)
      return targets.takeError();
    if (llvm::sys::fs::equivalent(options.model, options.output))
      return llvm::createStringError(options.output +
                                     " is the model itself; name another file with -o");
    if (!options.tuning.empty() && (!options.tunes || llvm::sys::fs::exists(options.tuning)))
      if (Error error = TuningFile::read(options.tuning).moveInto(tuning))
        return error;
    auto graph = buildGraph(context, options);
    if (!graph)
      return graph.takeError();
    if (Error error = options.tunes ? tune(**graph, *targets) : Error::success())
      return error;
    if (options.emit == Emit::StaticLibrary)
      return writeLibrary(**graph, *targets->front());
    return options.emit == Emit::Artifact ? writeArtifact(**graph, *targets)
                                          : writeText(**graph, *targets);
  }

private:
  /// The plan and the tiled kernels, made from a copy of the graph.
  llvm::Expected<OwningOpRef<ModuleOp>> lower(ModuleOp graph, const Target &target) {
    return lower(graph, target, tuning.targets[target.name().str()], 0);
  }

  llvm::Expected<OwningOpRef<ModuleOp>> lower(ModuleOp graph, const Target &target,
                                              const Choices &choices, size_t trial) const {
    OwningOpRef<ModuleOp> module = graph.clone();
    if (!options.tuning.empty())
      setTuning(*module, choices, trial);
    if (Error error = runPasses(*module, [&](OpPassManager &passes) {
          addTargetPasses(passes, target, options.optimize);
        }))
      return error;
    return module;
  }

  Error writeArtifact(ModuleOp graph, const Targets &targets) {
    Packager packager(options.output, report);
    if (Error error = packager.status())
      return error;
    for (const auto &target : targets) {
      auto module = lower(graph, *target);
      if (!module)
        return module.takeError();
      if (Error error = packager.addVariant(**module, *target))
        return error;
    }
    return packager.finish();
  }

  Error writeVariant(ModuleOp planned, const Target &target, CodeForm form,
                     const std::string &path) {
    Packager packager(path, report);
    if (Error error = packager.addVariant(planned, target, form))
      return error;
    return packager.finish();
  }

  Error tune(ModuleOp graph, const Targets &targets) {
    for (const auto &target : targets) {
      Tuner tuner{[&](const Choices &choices, size_t trial) {
                    return lower(graph, *target, choices, trial);
                  },
                  [&](ModuleOp planned, const std::string &path) {
                    return writeVariant(planned, *target, CodeForm::Loadable, path);
                  },
                  options.benchOptions};
      if (Error error = tuner.tune(tuning.targets[target->name().str()]))
        return error;
      if (Error error = publish(tuning.text(), options.tuning))
        return error;
    }
    return Error::success();
  }

  Error writeLibrary(ModuleOp graph, const Target &target) {
    cpu::Library library{options.model, options.output, options.name};
    auto planned = lower(graph, target);
    if (!planned)
      return planned.takeError();
    cpu::nameKernels(**planned, library);
    TemporaryFolder folder;
    if (Error error = folder.create())
      return error;
    std::string artifact = folder.path("model.corbel");
    if (Error error = writeVariant(**planned, target, CodeForm::Relocatable, artifact))
      return error;
    return cpu::writeStaticLibrary(artifact, library);
  }

  Error writeText(ModuleOp graph, const Targets &targets) {
    std::string text;
    llvm::raw_string_ostream os(text);
    if (options.emit == Emit::Graph)
      print<func::FuncOp>(graph, os);
    else
      for (const auto &target : targets)
        if (Error error = writeLowered(graph, *target, os))
          return error;
    return publish(text, options.output);
  }

  Error writeLowered(ModuleOp graph, const Target &target, raw_ostream &os) {
    auto module = lower(graph, target);
    if (!module)
      return module.takeError();
    if (options.emit == Emit::Tile) {
      print<func::FuncOp>(**module, os);
    } else if (options.emit == Emit::Plan) {
      print<plan::EntryOp>(**module, os);
    } else {
      auto code =
          generateCode(**module, target,
                       options.emit == Emit::LLVM ? CodeForm::LLVM : CodeForm::Assembly, report);
      if (!code)
        return code.takeError();
      os << code->bytes;
    }
    return Error::success();
  }

  /// Prints the module's operations of one kind, without the contents of large constants.
  template <typename Op> static void print(ModuleOp module, raw_ostream &os) {
    constexpr int64_t maxPrintedElements = 64;
    for (Op op : module.getOps<Op>()) {
      op->print(
          os, OpPrintingFlags().useLocalScope().elideLargeResourceString(0).elideLargeElementsAttrs(
                  maxPrintedElements));
      os << '\n';
    }
  }

  const CompileOptions &options;
  MLIRContext context;
  TuningFile tuning;
  Progress progress;
  ProgressReport report = std::bind_front(&Progress::report, &progress);
};

} // namespace

Error compile(const CompileOptions &options) { return Compilation(options).run(); }

} // namespace corbel
