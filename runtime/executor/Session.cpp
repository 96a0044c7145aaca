// The state of one run at a time: the caller's values, their shapes, and the plan's interpreter.

#include "runtime/executor/Session.h"

#include "runtime/support/Stopwatch.h"

namespace corbel::runtime {

Session::Session(std::shared_ptr<const Model> sharedModel, SessionOptions options)
    : model(std::move(sharedModel)), shapes(model->signature.entry),
      strings(model->signature.entry.strings), inputValues(*model),
      outputValues(*model, shapes, inputValues),
      interpreter(*model, {shapes, strings, inputValues, outputValues}, options) {}

void Session::prepare() {
  outputValues.reset();
  inputValues.bind(shapes);
  outputValues.measure();
}

void Session::start(bool waits) {
  auto attempt = [&] {
    timed(interpreter.timing ? &interpreter.timing->total_seconds : nullptr, [&] {
      prepare();
      strings.reset();
      inputValues.intern(strings);
      outputValues.place();
      interpreter.run(waits);
      outputValues.finish(strings);
    });
  };
  try {
    attempt();
  } catch (const Error &error) {
    if (error.status != CORBEL_ERROR_RESOURCES || !interpreter.canRepeatRun())
      throw;
    // What is kept from other shapes may be all that keeps these from fitting.
    interpreter.releaseMemory();
    attempt();
  }
}

corbel_profile_entry Session::profile(size_t index) const {
  if (index >= profileCount())
    throw Error(CORBEL_ERROR_ARGUMENT, "there is no profile entry ", index, ": the latest run has ",
                profileCount());
  return interpreter.profile(index);
}

corbel_timing Session::timing() const {
  if (!interpreter.timing)
    throw Error(CORBEL_ERROR_ARGUMENT, "create the session with CORBEL_SESSION_TIMING to time it");
  if (!outputValues.isFinished())
    throw Error(CORBEL_ERROR_ARGUMENT, "there are no times yet; run the session first");
  corbel_timing timing = *interpreter.timing;
  // The device's clock is not the host's, so the parts can add up to a little more than the total.
  timing.overhead_seconds = std::max(0.0, timing.total_seconds - timing.kernel_seconds -
                                              timing.copy_seconds - timing.host_seconds);
  return timing;
}

} // namespace corbel::runtime
