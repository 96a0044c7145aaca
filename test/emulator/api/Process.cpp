// Reads the settings, guards each call, and writes the counters.

#include "test/emulator/api/Process.h"

#include "test/emulator/api/PlannedFailure.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace corbel::emulator {

namespace json = llvm::json;

Version Version::parse(std::string_view text) {
  llvm::StringRef rest = text;
  Version version;
  if (rest.consumeInteger(10, version.major) || !rest.consume_front(".") ||
      rest.consumeInteger(10, version.minor))
    throw Fault("expected a version such as 12.8, and got \"", text.substr(0, 20), "\"");
  return version;
}

std::string setting(const std::string &name, const std::string &otherwise) {
  const char *value = std::getenv(("CORBEL_EMULATOR_" + name).c_str());
  return value && *value ? value : otherwise;
}

static json::Object toJSON(const Traffic::Part &part) {
  auto global = [](const Traffic::Global &bytes) {
    return json::Object{{"used", bytes.used}, {"fetched", bytes.fetched}};
  };
  return json::Object{{"shared_instructions", part.sharedInstructions},
                      {"bank_conflicts", part.bankConflicts},
                      {"loads", global(part.loads)},
                      {"stores", global(part.stores)}};
}

static void writeCounters() {
  const Counters &counters = Process::get().counters;
  json::Object calls, kernels;
  json::Array images;
  for (const auto &[function, count] : counters.calls)
    calls[function] = count;
  for (const auto &[kind, target] : counters.images)
    images.push_back(json::Object{{"kind", kind}, {"target", target}});
  for (const auto &[name, kernel] : counters.kernels)
    kernels[name] = json::Object{{"runs", kernel.runs},
                                 {"in_loops", toJSON(kernel.traffic.inLoops)},
                                 {"outside_loops", toJSON(kernel.traffic.outsideLoops)}};
  json::Value all = json::Object{{"version", 1},
                                 {"calls", std::move(calls)},
                                 {"images", std::move(images)},
                                 {"kernels", std::move(kernels)}};
  llvm::Error error = llvm::writeToOutput(setting("COUNTERS"), [&](llvm::raw_ostream &out) {
    json::OStream(out, 2).value(all);
    return llvm::Error::success();
  });
  if (error)
    std::fprintf(stderr, "emulator: %s\n", toString(std::move(error)).c_str());
}

static Order readOrder() {
  std::string name = setting("ORDER", "alternating");
  if (name == "forwards")
    return Order::Forwards;
  if (name == "backwards")
    return Order::Backwards;
  if (name == "alternating")
    return Order::Alternating;
  throw Fault("CORBEL_EMULATOR_ORDER must be forwards, backwards or alternating");
}

Process &Process::get() {
  // Never destroyed, since callers free their resources in destructors of their own.
  static Process *process = [] {
    Order order = readOrder();
    bool counts = !setting("COUNTERS").empty();
    if (counts)
      std::atexit(writeCounters);
    return new Process{.order = order, .countsTraffic = counts};
  }();
  return *process;
}

static std::mutex lock;

Status serve(const char *function, llvm::function_ref<void()> body) {
  std::scoped_lock guard(lock);
  try {
    if (isPlannedToFail(function, ++Process::get().counters.calls[function]))
      return Status::OutOfMemory;
    body();
    return Status::Success;
  } catch (const Refusal &refusal) {
    if (!refusal.rule.empty())
      std::fprintf(stderr, "emulator: %s: %s\n", function, refusal.rule.c_str());
    return refusal.status;
  } catch (const Fault &fault) {
    std::fprintf(stderr, "emulator: %s\n", fault.what());
    return Status::LaunchFailed;
  }
}

} // namespace corbel::emulator

uint64_t corbelEmulatorCount(const char *function) {
  using namespace corbel::emulator;
  std::scoped_lock guard(lock);
  const auto &calls = Process::get().counters.calls;
  auto found = calls.find(function);
  return found == calls.end() ? 0 : found->second;
}
