// The memory of the temporaries that outlive a block of a plan, or that steps move.

#pragma once

#include "runtime/executor/Arena.h"

namespace corbel::runtime {

/// Memory comes in powers of two, so a variable that is appended to is copied O(log n) times. It
/// goes back to a pool when the variable dies: the queue is in order, so that needs no wait.
class Variables {
public:
  Variables(const Model &model, Queue &queue)
      : model(model), queue(queue), variables(model.plan().buffers.size()) {}

  /// Makes room for `bytes`, and keeps the contents. A copy counts as part of `step`.
  Slot resize(uint32_t buffer, uint64_t bytes, uint32_t step);

  void move(const artifact::MoveT &move);
  void kill(uint32_t buffer) { recycle(variables[buffer]); }
  void killAll();

  /// Frees the pool.
  void release() { pool = {}; }

private:
  struct Variable {
    std::unique_ptr<Allocation> memory;
    /// The list of the pool that it returns to. A driver may give more than was asked for.
    unsigned sizeClass = 0;
    /// How much of it may hold something.
    uint64_t usedBytes = 0;
  };

  std::unique_ptr<Allocation> acquire(uint64_t bytes);
  void recycle(Variable &variable);

  const Model &model;
  Queue &queue;
  /// For each buffer of the plan.
  std::vector<Variable> variables;
  std::vector<Variable> inTransit;
  /// By the logarithm of the size, rounded up.
  std::array<std::vector<std::unique_ptr<Allocation>>, 65> pool;
};

} // namespace corbel::runtime
