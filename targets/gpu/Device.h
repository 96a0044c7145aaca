// What the shared GPU generator knows about a device, and a target that is built on that.

#pragma once

#include "compiler/Target.h"
#include "targets/gpu/MatrixInstruction.h"

namespace corbel::gpu {

class Instructions;

struct Device {
  int64_t computeUnits;
  /// Threads that run in lockstep. A smaller workgroup leaves lanes idle.
  int64_t waveSize;
  /// Threads that a compute unit needs in order to hide the latency of memory.
  int64_t threadsToHideLatency;
  /// The limits of a workgroup.
  int64_t maxThreads;
  int64_t localBytes;
  /// 32-bit elements in a thread's widest access.
  int64_t vectorWidth;
  /// 32-bit registers that a thread can spare for a product's sums.
  int64_t accumulators;

  /// Null if kernels are portable source. They then have no shuffles, and need not align vectors.
  const Instructions *instructions = nullptr;
  llvm::SmallVector<MatrixInstruction> matrixInstructions;
  /// Whether `Instructions` has these.
  bool copiesAsynchronously = false, loadsMatrices = false;

  const MatrixInstruction *instructionFor(mlir::Type lhs, mlir::Type rhs) const;
};

/// The cost model.
Schedule scheduleFor(const Device &device, const Workload &workload);

class DeviceTarget : public Target {
public:
  DeviceTarget(llvm::StringRef label, Device device) : device(std::move(device)), label(label) {}

  llvm::StringRef name() const override { return label; }
  TilingStyle style() const override { return {}; }
  Schedule schedule(const Workload &workload) const override {
    return scheduleFor(device, workload);
  }

  /// Those for a device with smaller workgroups, or with more or fewer compute units to fill.
  std::vector<Schedule> alternatives(const Workload &workload) const override;

  /// Also notes what the runtime must check for indices to fit in 32 bits.
  void tile(mlir::func::FuncOp function, bool plain) const override;

  const Device device;

protected:
  /// Rewrites each kernel as one thread's program, and notes its workgroup in `code`.
  llvm::Error distribute(mlir::ModuleOp kernels, Code &code) const;

private:
  std::string label;
};

/// Whether `e` must be computed in 64 bits. The runtime keeps sizes and offsets within 32, but a
/// bound such as "to the end" is larger.
bool hasLargeNumber(Expr e);

/// For passes. Reports at `op` a target that is not a GPU.
const Device *deviceOf(const Target &target, mlir::Operation *op);

} // namespace corbel::gpu
