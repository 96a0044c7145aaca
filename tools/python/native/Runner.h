// Runs a model on Python's values, for any number of threads at once.

#pragma once

#include "runtime/include/corbel.hpp"

#include <nanobind/nanobind.h>
#include <unistd.h>
#include <vector>

namespace corbel::python {

namespace nb = nanobind;

/// Returns what `work` does, which must not throw, and lets other Python threads run meanwhile.
template <typename Work> auto withoutGIL(Work work) {
  PyThreadState *state = PyEval_SaveThread();
  auto result = work();
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    // Before 3.14, Python unwinds a daemon thread that comes back while it shuts down. Destructors
    // would then touch its objects without the lock, so wait for the end here, as 3.14 does.
    while (true)
      pause();
  }
  return result;
}

/// Kernels read and write NumPy arrays of the right type where they lie. Every other value goes
/// through a `Codec` (corbel/_values.py), which also words the errors about names.
///
/// The GIL guards all of a runner's state, and is given up only while a session runs.
class Runner {
public:
  /// With a `trace`, each run appends to it the list of its steps.
  Runner(const Model &model, nb::object codec, size_t threads, nb::object trace);
  Runner(const Runner &) = delete;

  /// `names` chooses outputs, or is None for all. `feeds` has the inputs by name, or is a tuple of
  /// them in order. `out` is None, or has memory for outputs by name.
  nb::list run(nb::handle names, nb::handle feeds, nb::handle out);

  size_t threadCount() const { return slots.front()->session.threadCount(); }

  /// That of a caller who never overlaps with another, and so always has the same states.
  Session &firstSession() { return slots.front()->session; }

private:
  struct Port {
    nb::object name;
    corbel_type type;
    /// None unless NumPy lays the value out as the kernels do.
    nb::object dtype;
    uint64_t flags;
  };

  /// A session, and what its current call must keep alive.
  struct Slot {
    Session session;
    bool isBusy = false;
    std::vector<nb::object> borrowed, results;
  };

  class Call;

  Slot &addSlot(size_t threads);
  Slot &freeSlot();

  const Model &model;
  nb::object codec, trace;
  std::vector<Port> inputs, outputs;
  nb::dict outputIndices;
  std::vector<std::unique_ptr<Slot>> slots;
};

} // namespace corbel::python
