// Writes planned modules, one for each target, as the variants of an artifact.

#pragma once

#include "compiler/Target.h"
#include "compiler/package/ArtifactWriter.h"
#include "compiler/package/PlanWriter.h"

namespace corbel {

/// Told what is being done and how far it is, from any thread.
using ProgressReport = std::function<void(llvm::StringRef activity, size_t done, size_t total)>;

/// Copies the module's kernels into a module of their own, and has the target compile them.
llvm::Expected<Code> generateCode(mlir::ModuleOp module, const Target &target, CodeForm form,
                                  const ProgressReport &progress);

class Packager {
public:
  /// Nothing appears at `path` until `finish` succeeds.
  Packager(const std::string &path, ProgressReport progress);

  /// Fails if the file cannot be written, which is known from the start for a bad path.
  llvm::Error status() const;

  /// Every module must have the same entry points, signatures and requirements.
  llvm::Error addVariant(mlir::ModuleOp module, const Target &target,
                         CodeForm form = CodeForm::Loadable);
  llvm::Error finish();

private:
  struct Entry {
    explicit Entry(artifact::EntryPointT &signature) : signature(signature), shapes(signature) {}

    artifact::EntryPointT &signature;
    ShapeProgram shapes;
  };

  void describe(mlir::ModuleOp module);
  void describe(plan::EntryOp op);
  llvm::Error addPlan(plan::EntryOp op, ShapeProgram &shapes, artifact::PlanT &plan);

  ArtifactWriter writer;
  ProgressReport progress;
  artifact::ArtifactT table;
  std::vector<Entry> entries;
};

} // namespace corbel
