// What the compiler asks of a target: how to tile, and how to turn tiles into code.

#pragma once

#include "compiler/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <memory>

namespace corbel {

enum class CodeForm : uint8_t {
  Loadable,    ///< What the target's driver loads.
  Relocatable, ///< One object, for a linker. Only for a CPU.
  LLVM,        ///< LLVM IR, as text.
  Assembly,
};

struct Workgroup {
  int64_t threads = 0, localBytes = 0;
};

struct Code {
  std::string bytes;
  /// What the driver must find in a device.
  std::vector<std::string> features;
  /// By kernel, for drivers that have workgroups.
  llvm::StringMap<Workgroup> workgroups;
  /// Machine code made from `bytes`, which saves the driver from compiling them. It may be empty.
  std::string binary;
};

class Target {
public:
  virtual ~Target() = default;

  /// As given to --target.
  virtual llvm::StringRef name() const = 0;
  /// The runtime's driver for this code.
  virtual llvm::StringRef driver() const = 0;

  virtual TilingStyle style() const = 0;
  /// The cost model. The same workload must always get the same schedule.
  virtual Schedule schedule(const Workload &workload) const = 0;
  /// Schedules that are as valid, and might be faster, for --tune to time. They may repeat.
  virtual std::vector<Schedule> alternatives(const Workload &) const { return {}; }
  /// Tiles a fused function in place. A target overrides this to add a tiling, or to try several.
  virtual void tile(mlir::func::FuncOp function, bool plain) const;

  /// Consumes a module of tiled kernels. `kernelDone` may be called from any thread.
  virtual llvm::Expected<Code> generate(mlir::ModuleOp kernels, CodeForm form,
                                        llvm::function_ref<void()> kernelDone) const = 0;
};

struct TargetOptions {
  /// Keeps the target's tilings, but selects the instructions of this other target. It lets tests
  /// run tilings that are made for a machine which they do not have.
  std::string instructions;
  /// The vendor's assembler: a program, "none", or empty to look for one.
  std::string assembler;
  /// Where to leave the LLVM IR from which a GPU's code was selected, if anywhere.
  std::string irFolder;
};

/// A group of targets that one folder of targets/ implements.
struct TargetFamily {
  /// The names that it answers to, for messages.
  llvm::StringRef names;
  /// Returns null for a name that is not this family's.
  llvm::Expected<std::unique_ptr<Target>> (*create)(llvm::StringRef name, const TargetOptions &);
};

void registerTargetFamily(TargetFamily family);
/// Every family's names, for messages.
std::string targetNames();
llvm::Expected<std::shared_ptr<const Target>> createTarget(llvm::StringRef name,
                                                           const TargetOptions &options = {});

} // namespace corbel
