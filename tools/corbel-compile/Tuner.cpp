// In round k every kernel takes its kth schedule, so a few compiles of the model try them all, each
// with the caches as its neighbours leave them.

#include "tools/corbel-compile/Tuner.h"

#include "runtime/platform/Process.h"
#include "targets/llvm/TemporaryFolder.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/Program.h"

#include <set>

using namespace llvm;

namespace corbel {
namespace {

/// A schedule must beat the cost model's by this factor, and again in each rematch: the best of
/// several noisy times is too good to be true.
constexpr double margin = 1.02;
constexpr int rematches = 2;

/// Milliseconds, by workload or by kernel.
using Times = std::map<std::string, double>;

/// The model with one set of choices, ready to time.
class Candidate {
public:
  explicit Candidate(mlir::ModuleOp planned) {
    for (auto kernel : planned.getOps<mlir::func::FuncOp>())
      for (const auto &[workload, schedule] : choicesOf(kernel)) {
        choices[workload] = schedule;
        kernels.emplace(workload, kernel.getName());
      }
  }

  Error build(const Tuner &tuner, mlir::ModuleOp planned) {
    if (Error error = folder.create())
      return error;
    return tuner.writeArtifact(planned, folder.path("model.corbel"));
  }

  Expected<Times> time(const Tuner &tuner) const {
    Expected<Times> byKernel = bench(tuner);
    if (!byKernel)
      return byKernel;
    Times times;
    for (const auto &[workload, kernel] : kernels)
      times[workload] += (*byKernel)[kernel];
    return times;
  }

  Choices choices;

private:
  Expected<Times> bench(const Tuner &tuner) const {
    std::string program = platform::executablePath().replace_filename("corbel");
    std::string artifact = folder.path("model.corbel"), output = folder.path("out"),
                errors = folder.path("errors"), cause;
    // Peaks that are given are not measured.
    SmallVector<StringRef> command = {program,  "bench",           artifact,       "--profile",
                                      "--json", "--peak-gflops=1", "--peak-gbps=1"};
    append_range(command, tuner.benchOptions);
    // LLVM does not truncate the files to which it redirects.
    if (Error error = joinErrors(folder.write("out", ""), folder.write("errors", "")))
      return error;
    if (sys::ExecuteAndWait(program, command, std::nullopt, {"", output, errors}, 0, 0, &cause)) {
      StringRef said = cause += expectedToOptional(folder.read("errors")).value_or("");
      said.consume_front("error: ");
      return createStringError("--tune cannot run the model: " + said.trim());
    }
    Expected<std::string> text = folder.read("out");
    Expected<json::Value> report = text ? json::parse(*text) : text.takeError();
    if (!report)
      return report.takeError();
    Times times;
    for (const json::Value &each : *report->getAsObject()->getArray("profile")) {
      const json::Object &step = *each.getAsObject();
      times[step.getString("kernel").value_or("").str()] += step.getNumber("median_ms").value_or(0);
    }
    return times;
  }

  TemporaryFolder folder;
  /// Pairs of a workload and a kernel that has it.
  std::set<std::pair<std::string, std::string>> kernels;
};

/// Null if `isWanted` says no to its choices.
Expected<std::unique_ptr<Candidate>> prepare(const Tuner &tuner, const Choices &choices,
                                             size_t trial,
                                             function_ref<bool(const Choices &)> isWanted) {
  auto planned = tuner.lower(choices, trial);
  if (!planned)
    return planned.takeError();
  auto candidate = std::make_unique<Candidate>(**planned);
  if (!isWanted(candidate->choices))
    return nullptr;
  if (Error error = candidate->build(tuner, **planned))
    return error;
  return candidate;
}

} // namespace

Error Tuner::tune(Choices &choices) const {
  std::unique_ptr<Candidate> usual, other;
  auto hasNewWorkload = [&](const Choices &taken) {
    return any_of(make_first_range(taken), [&](auto &key) { return !choices.contains(key); });
  };
  if (Error error = prepare(*this, choices, 0, hasNewWorkload).moveInto(usual); error || !usual)
    return error;
  auto differs = [&](const Choices &taken) { return taken != usual->choices; };

  Choices best = usual->choices;
  Times least, times;
  if (Error error = usual->time(*this).moveInto(least))
    return error;
  for (size_t trial = 1;; ++trial) {
    if (Error error = prepare(*this, choices, trial, differs).moveInto(other))
      return error;
    if (!other)
      break;
    if (Error error = other->time(*this).moveInto(times))
      return error;
    for (const auto &[workload, schedule] : other->choices)
      if (best.contains(workload) && schedule != usual->choices[workload] &&
          times[workload] < least[workload]) {
        least[workload] = times[workload];
        best[workload] = schedule;
      }
  }

  if (Error error = prepare(*this, best, 0, differs).moveInto(other))
    return error;
  for (int round = 0; other && round < rematches; ++round) {
    if (Error error = usual->time(*this).moveInto(least))
      return error;
    if (Error error = other->time(*this).moveInto(times))
      return error;
    for (auto &[workload, schedule] : best)
      if (times[workload] * margin >= least[workload])
        schedule = usual->choices[workload];
  }
  choices.merge(best);
  return Error::success();
}

} // namespace corbel
