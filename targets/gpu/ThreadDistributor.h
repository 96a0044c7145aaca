// Distribution for a GPU, whose threads share a tile and exchange values through local memory.
// DistributeToThreads.cpp has the threads and their reductions, Staging.cpp brings the operands of
// dots to local memory, and Dots.cpp multiplies them.

#pragma once

#include "targets/gpu/Device.h"
#include "targets/gpu/Instructions.h"
#include "targets/gpu/SharedTile.h"

namespace corbel::gpu {

class ThreadDistributor : public Distributor {
public:
  ThreadDistributor(mlir::func::FuncOp kernel, const Device &device);

private:
  /// A dot's operand, and how threads get at it.
  struct Operand {
    enum class Source : uint8_t {
      Scratch,   ///< It is in local memory already.
      Registers, ///< Each thread holds just what it has to supply.
      Threads,   ///< The threads hold it, and exchange it.
      Memory,    ///< It is a function of the kernel's inputs, and can be fetched at any time.
    };

    mlir::Value tile;
    Source source = Source::Memory;
    unsigned depthAxis = 0;
    SharedTile shared;
    /// The elements that a thread copies at a time, and whether they bypass its registers.
    int64_t width = 1;
    bool isCopied = false;
    /// The copies of it in local memory. With none yet, the dot has to fetch it.
    int64_t turns = 0;

    int64_t bytes() const {
      return shared.lines * shared.length * bytesPerElement(mlir::getElementTypeOrSelf(tile));
    }
    bool linesRunAlongDepth() const { return shared.axis == depthAxis; }
  };
  /// A fetched piece, on its way to local memory.
  struct Store {
    mlir::Value value, buffer;
    Expr offset, condition;
  };
  using Stores = llvm::SmallVector<Store>;

  // DistributeToThreads.cpp
  void combineThreads(mlir::arith::AtomicRMWKind kind, unsigned axis,
                      tile::Values &partial) override;
  mlir::Value exchange(mlir::Value value, int64_t distance);
  void combineInLocalMemory(mlir::arith::AtomicRMWKind kind, int64_t first, int64_t end,
                            tile::Values &partial);
  void anticipate(tile::LoadOp op) override;
  void keepOrder(mlir::ValueRange results = {}) {
    if (device.instructions)
      device.instructions->keepOrder(b, results);
  }

  // Staging.cpp
  static unsigned contiguousAxis(mlir::Value tile);
  Operand &operandOf(tile::DotOp op, unsigned number);
  void arrange(Operand &operand, tile::DotOp op) const;
  void chooseCopies(Operand &operand) const;
  void allocate(Operand &operand, int64_t turns);
  Stores fetch(const Operand &operand, Expr turn);
  void finish(const Stores &stores);
  /// Makes readable those operands that no pipeline has brought. False if there are none.
  bool stage(tile::DotOp op);
  std::optional<Operand> asSideLoad(tile::LoadOp op) const;
  void lowerLoop(mlir::scf::ForOp op) override;

  // Dots.cpp
  void lowerDot(tile::DotOp op) override;
  tile::Values multiplyRow(tile::DotOp op);
  tile::Values multiplyElements(tile::DotOp op, const tile::Values &sums);
  tile::Values multiplyMatrices(tile::DotOp op, const tile::Values &pieces);
  int64_t runOf(tile::DotOp op) const;
  bool staysInRegisters(mlir::Value lhs) const;
  tile::Values readLine(const Operand &operand, llvm::function_ref<Expr(Expr)> line, int64_t first,
                        int64_t run);

  const Device &device;
  /// What the kernel's dots multiply with, unless they are scalar multiply-adds.
  const MatrixInstruction *instruction = nullptr;
  bool hasDots = false;
  int64_t stages = 1;
  /// The threads in the workgroup, and this one's number.
  int64_t count = 1;
  Expr id;
  /// Without an instruction, each thread counts as a wave.
  LaneGrid lanes;
  /// This thread's place in its wave, and the wave's in the workgroup.
  std::array<Expr, 2> lane, wave;
  std::map<mlir::OpOperand *, Operand> operands;
  /// Other loads that a pipeline brings, such as attention's masks.
  std::map<mlir::Operation *, Operand> sideLoads;
  /// The loop whose steps each start with a barrier.
  mlir::Operation *pipelined = nullptr;
  llvm::DenseMap<mlir::Type, mlir::Value> transposeBuffers;
};

} // namespace corbel::gpu
