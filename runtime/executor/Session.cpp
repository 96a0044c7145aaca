// The state of one run at a time: the caller's values, their shapes, and the plan's interpreter.

#include "runtime/executor/Session.h"

namespace corbel::runtime {

Session::Session(std::shared_ptr<const Model> sharedModel, unsigned threads, bool profile)
    : model(std::move(sharedModel)), shapes(model->signature.entry),
      strings(model->signature.entry.strings), inputValues(*model),
      outputValues(*model, shapes, inputValues),
      interpreter(*model, {shapes, strings, inputValues, outputValues}, threads, profile) {}

void Session::prepare() {
  outputValues.reset();
  inputValues.bind(shapes);
  outputValues.measure();
}

void Session::run() {
  auto attempt = [&] {
    prepare();
    strings.reset();
    inputValues.intern(strings);
    outputValues.place();
    interpreter.run();
    outputValues.finish(strings);
  };
  try {
    attempt();
  } catch (const Error &error) {
    if (error.status != CORBEL_ERROR_RESOURCES)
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

} // namespace corbel::runtime
