// Everything about a plan that follows from the input shapes, worked out once.

#pragma once

#include "runtime/executor/MemoryPlanner.h"
#include "runtime/executor/Model.h"

#include <list>

namespace corbel::runtime {

struct Binding {
  /// Throws if the model cannot take these values for its symbols.
  Binding(const Model &model, std::span<const int64_t> symbolValues);

  /// Throws unless the input dimensions that are formulas have the values that those give.
  void checkInputs(const Signature &signature, InputShapes shapes) const;

  struct Output {
    std::vector<int64_t> dims;
    uint64_t bytes;
  };

  std::vector<int64_t> symbols;
  /// The results of the shape program.
  std::vector<int64_t> values;
  std::vector<Output> outputs;
  /// A place for each output in one block of host memory, for when the session owns it.
  ArenaLayout outputLayout;
  /// A place for each buffer of the plan, meaningful for the temporaries.
  ArenaLayout arena;
  /// The size arguments of all launches, one after another.
  std::vector<int64_t> sizes;
};

/// The most recently used bindings of one plan.
class BindingCache {
public:
  /// A binding takes some tens of kilobytes. This many cover a server's usual buckets of shapes.
  static constexpr size_t capacity = 64;

  explicit BindingCache(const Model &model) : model(model) {}

  /// A hit allocates nothing. The result is valid until the next call.
  const Binding &get(std::span<const int64_t> symbols);

private:
  const Model &model;
  /// The latest comes first.
  std::list<Binding> bindings;
};

/// Calls `visit` with the index of each buffer that a step names, in the order of its command.
template <typename Visit> void forEachBuffer(const artifact::StepT &step, Visit visit) {
  if (const artifact::LaunchT *launch = step.action.AsLaunch()) {
    for (uint32_t buffer : launch->buffers)
      visit(buffer);
  } else {
    visit(step.action.AsCopy()->source);
    visit(step.action.AsCopy()->destination);
  }
}

} // namespace corbel::runtime
