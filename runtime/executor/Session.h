// The state of one run at a time: the caller's values, their shapes, and the plan's interpreter.

#pragma once

#include "runtime/executor/Interpreter.h"

namespace corbel::runtime {

/// The methods are those of the C API, and throw where it returns a status. Memory is kept from
/// run to run, so that a repeat allocates nothing.
class Session {
public:
  /// More than any machine has cores; a larger number is a mistake.
  static constexpr unsigned maxThreads = 1024;

  Session(std::shared_ptr<const Model> model, SessionOptions options);

  unsigned threadCount() const { return interpreter.threadCount(); }

  Inputs &inputs() { return inputValues; }
  Outputs &outputs() { return outputValues; }
  const Outputs &outputs() const { return outputValues; }

  void prepare();
  void run() { start(/*waits=*/true); }
  void enqueue() { start(/*waits=*/false); }
  void wait() { interpreter.wait(); }
  Queue &queue() { return interpreter.deviceQueue(); }
  void setStream(void *stream) { interpreter.setStream(stream); }
  void setWorkspace(SharedMemory memory) { interpreter.setWorkspace(std::move(memory)); }

  size_t profileCount() const { return outputValues.isFinished() ? interpreter.profileCount() : 0; }
  corbel_profile_entry profile(size_t index) const;
  corbel_timing timing() const;

private:
  void start(bool waits);

  std::shared_ptr<const Model> model;
  Shapes shapes;
  StringTable strings;
  Inputs inputValues;
  Outputs outputValues;
  Interpreter interpreter;
};

} // namespace corbel::runtime
