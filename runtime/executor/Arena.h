// The memory of the temporaries that live within one segment of a plan.

#pragma once

#include "runtime/executor/MemoryPlanner.h"
#include "runtime/executor/Model.h"
#include "runtime/executor/Shapes.h"

#include <list>

namespace corbel::runtime {

/// Where a buffer of the plan is at present, and how large.
struct Slot {
  Address address;
  uint64_t bytes = 0;
};

/// All segments share the memory, which grows to the largest need.
class Arena {
public:
  Arena(const Model &model, Queue &queue)
      : model(model), queue(queue), layouts(model.blocks.size()) {}

  /// Fills in the slots of a block's locals. Sizes that it has seen recently allocate nothing.
  void place(size_t block, Shapes &shapes, std::span<Slot> slots);

  void release() { memory.clear(); }

private:
  /// For each segment. This many cover a server's usual buckets of shapes.
  static constexpr size_t maxLayouts = 64;

  struct Layout : ArenaLayout {
    /// For each local, the bytes that are set aside.
    std::vector<uint64_t> room;
  };

  const Layout &findLayout(size_t block, std::span<const Slot> slots);

  const Model &model;
  Queue &queue;
  /// The latest comes first.
  std::vector<std::list<Layout>> layouts;
  std::vector<std::unique_ptr<Allocation>> memory;
};

/// Replaces `allocation` unless it can serve for `bytes`. Its contents are not kept.
void reserve(const Model &model, Queue &queue, std::unique_ptr<Allocation> &allocation,
             uint64_t bytes);

} // namespace corbel::runtime
