// `corbel bench`: times whole runs, their parts on a GPU, and on request each launch.

#include "runtime/support/Stopwatch.h"
#include "tools/corbel/Commands.h"
#include "tools/corbel/Inputs.h"
#include "tools/corbel/Output.h"
#include "tools/corbel/Simulation.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

namespace corbel::cli {
namespace {

using runtime::printable;
using runtime::Session;
using SharedModel = std::shared_ptr<const runtime::Model>;

/// Runs go on for `seconds`, within these counts.
struct Budget {
  size_t minRuns, maxRuns;
  double seconds;
};

/// Long enough to fault the pages in, raise the clock speed and settle the threads on their cores.
/// A GPU's graph is built in the second run, or in the third if memory grew during the first.
constexpr Budget warmUp = {3, 1000, 0.25};
/// Short enough to wait for. The most runs still leave 100 samples above the 99th percentile.
constexpr Budget measurement = {5, 10000, 1.0};
/// Fewer runs, because each keeps a time for every launch.
constexpr Budget profiling = {3, 200, 1.0};

/// Returns each run's seconds.
template <typename AfterRun>
std::vector<double> repeat(Session &session, Budget budget, AfterRun afterRun) {
  std::vector<double> times;
  times.reserve(budget.maxRuns);
  double total = 0;
  while (times.size() < (total < budget.seconds ? budget.maxRuns : budget.minRuns)) {
    runtime::timed(&times.emplace_back(), [&] { session.run(); });
    total += times.back();
    afterRun();
  }
  return times;
}

/// The smallest sample that at least `fraction` of the samples do not exceed, in milliseconds.
double percentile(std::vector<double> seconds, double fraction) {
  auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(seconds.size())));
  auto position = seconds.begin() + static_cast<ptrdiff_t>(std::max<size_t>(rank, 1) - 1);
  std::ranges::nth_element(seconds, position);
  return *position * 1e3;
}

struct Cost {
  double milliseconds = 0, flops = 0, bytes = 0;

  /// In billions a second.
  double rate(double amount) const { return milliseconds > 0 ? amount / milliseconds / 1e6 : 0; }
};

struct LaunchProfile {
  corbel_profile_entry entry;
  std::vector<std::string> nodes;
  Cost cost;
};

/// The medians of a run's parts, in milliseconds.
struct Parts {
  double kernels, copies, host, overhead;
  int64_t launches;
};

struct Results {
  unsigned threads;
  std::vector<double> seconds;
  /// Only for a device with streams.
  std::optional<Parts> parts;
  double runsPerSecond = 0;
  std::vector<LaunchProfile> launches;
  std::optional<Simulation> simulation;
};

LaunchProfile profileOf(const corbel_profile_entry &entry, double milliseconds) {
  return {entry,
          {entry.nodes, entry.nodes + entry.node_count},
          {milliseconds, static_cast<double>(entry.flops), static_cast<double>(entry.bytes)}};
}

Results simulate(const SharedModel &model, const Inputs &inputs, const Options &options) {
  Session session(model, {.profile = true});
  setInputs(session, inputs);
  Simulation simulation(*model, session, options);
  if (options.timeline)
    simulation.writeTimeline(*options.timeline);
  Results results = {session.threadCount(), {simulation.seconds()}};
  for (size_t step = 0; options.profile && step < session.profileCount(); ++step)
    results.launches.push_back(
        profileOf(session.profile(step), session.profile(step).seconds * 1e3));
  results.simulation = std::move(simulation);
  return results;
}

Results measure(const SharedModel &model, const Inputs &inputs, const Options &options) {
  Session session(model, {options.threads});
  setInputs(session, inputs);
  repeat(session, warmUp, [] {});
  return {session.threadCount(), repeat(session, measurement, [] {})};
}

Parts measureParts(const SharedModel &model, const Inputs &inputs) {
  Session session(model, {.timing = true});
  setInputs(session, inputs);
  repeat(session, warmUp, [] {});
  std::vector<corbel_timing> timings;
  repeat(session, profiling, [&] { timings.push_back(session.timing()); });
  auto median = [&](double corbel_timing::*part) {
    std::vector<double> seconds(timings.size());
    std::ranges::transform(timings, seconds.begin(), part);
    return percentile(seconds, 0.5);
  };
  return {median(&corbel_timing::kernel_seconds), median(&corbel_timing::copy_seconds),
          median(&corbel_timing::host_seconds), median(&corbel_timing::overhead_seconds),
          timings.back().launches};
}

/// Gives device memory to each input and output that can lie there. The session has run.
void keepOnDevice(const runtime::Model &model, Session &session, const Inputs &inputs) {
  auto canMove = [](const runtime::Port &port) {
    return !port.isSequence() && !port.isOptional() && port.type() != CORBEL_STRING;
  };
  auto allocate = [&](const corbel_tensor &tensor) {
    return std::make_shared<runtime::DeviceMemory>(*model.device, tensor.bytes);
  };
  for (size_t index = 0; index < model.signature.outputs.size(); ++index) {
    const runtime::Port &port = model.signature.outputs[index];
    // A size that depends on data may differ in the next run.
    if (canMove(port) && !session.outputs().isLate(port.position))
      session.outputs().setMemory(index, allocate(session.outputs().get(index)));
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    ValueView tensors = inputs[index] ? viewOf(*inputs[index]) : std::nullopt;
    if (!tensors || !canMove(model.signature.inputs[index]))
      continue;
    const corbel_tensor &tensor = tensors->front();
    auto memory = allocate(tensor);
    memory->write(0, {static_cast<const std::byte *>(tensor.data), tensor.bytes});
    session.inputs().set(index, tensor, memory);
  }
}

/// Runs a second, when each is enqueued without waiting for the last and copies nothing.
double measureThroughput(const SharedModel &model, const Inputs &inputs) {
  Session session(model, {});
  setInputs(session, inputs);
  session.run();
  keepOnDevice(*model, session, inputs);
  double latency = repeat(session, warmUp, [] {}).back();
  auto runs = std::clamp(static_cast<size_t>(measurement.seconds / latency), measurement.minRuns,
                         measurement.maxRuns);
  double seconds = 0;
  runtime::timed(&seconds, [&] {
    for (size_t run = 0; run < runs; ++run)
      session.enqueue();
    session.wait();
  });
  return static_cast<double>(runs) / seconds;
}

/// A stand-in for a GPU's driver says so in its device's name.
bool isEmulated(const runtime::Model &model) {
  return std::string_view(model.deviceInfo.description).find("emulated") != std::string_view::npos;
}

/// In a session of its own, so that its clock readings are no part of the whole runs' times.
std::vector<LaunchProfile> profile(const SharedModel &model, const Inputs &inputs,
                                   const Options &options) {
  Session session(model, {.threads = options.threads, .profile = true});
  setInputs(session, inputs);
  repeat(session, warmUp, [] {});
  std::vector<std::vector<double>> seconds(session.profileCount());
  repeat(session, profiling, [&] {
    for (size_t step = 0; step < seconds.size(); ++step)
      seconds[step].push_back(session.profile(step).seconds);
  });

  std::vector<LaunchProfile> launches;
  launches.reserve(seconds.size());
  for (size_t step = 0; step < seconds.size(); ++step)
    launches.push_back(profileOf(session.profile(step), percentile(seconds[step], 0.5)));
  return launches;
}

void printProfile(const std::vector<LaunchProfile> &launches) {
  double total = 0;
  std::map<std::string, std::pair<size_t, Cost>> kinds;
  for (const auto &[entry, nodes, cost] : launches) {
    total += cost.milliseconds;
    auto &[count, sum] = kinds[entry.kind];
    ++count;
    sum = {sum.milliseconds + cost.milliseconds, sum.flops + cost.flops, sum.bytes + cost.bytes};
  }
  auto row = [&](size_t number, const std::string &kind, const Cost &cost) {
    return std::vector{std::to_string(number),
                       printable(kind),
                       formatFixed(cost.milliseconds, 4),
                       formatFixed(total > 0 ? 100 * cost.milliseconds / total : 0, 1),
                       formatFixed(cost.rate(cost.flops), 1),
                       formatFixed(cost.rate(cost.bytes), 1)};
  };

  Table byLaunch("><>>>>>><");
  byLaunch.add({"step", "kind", "ms", "%", "GFLOP/s", "GB/s", "calls", "items", "nodes"});
  for (size_t step = 0; step < launches.size(); ++step) {
    const auto &[entry, nodes, cost] = launches[step];
    std::vector<std::string> cells = row(step, entry.kind, cost);
    cells.insert(cells.end(), {std::to_string(entry.calls), std::to_string(entry.work_items),
                               formatNodes(nodes)});
    byLaunch.add(cells);
  }
  Table byKind("><>>>>");
  byKind.add({"steps", "kind", "ms", "%", "GFLOP/s", "GB/s"});
  for (const auto &[kind, sum] : kinds)
    byKind.add(row(sum.first, kind, sum.second));

  for (const Table *table : {&byLaunch, &byKind}) {
    std::cout << "\n";
    table->print();
  }
}

void printText(const runtime::Model &model, const Inputs &inputs, const Results &results,
               const Options &options) {
  std::cout << "ran on " << formatDevice(model, results.threads) << "\n";
  for (size_t index = 0; index < inputs.size(); ++index) {
    const runtime::Port &port = model.signature.inputs[index];
    std::cout << port.label() << ": "
              << formatValue(port, inputs[index] ? viewOf(*inputs[index]) : std::nullopt)
              << (options.inputs.empty() ? ", generated\n" : "\n");
  }
  if (results.simulation)
    return results.simulation->print();
  if (isEmulated(model))
    std::cout
        << "the device is emulated: these are the emulator's times, and say nothing of a GPU\n";
  auto format = [](double milliseconds) {
    return formatFixed(milliseconds, milliseconds < 0.1 ? 5 : 3) + " ms";
  };
  auto time = [&](double fraction) { return format(percentile(results.seconds, fraction)); };
  std::cout << "median " << time(0.5) << ", min " << time(0) << ", p99 " << time(0.99) << ", over "
            << results.seconds.size() << " runs\n";
  if (results.parts) {
    auto [kernels, copies, host, overhead, launches] = *results.parts;
    std::cout << "kernels " << format(kernels) << " in "
              << formatCount(launches, "launch", "launches") << ", copies " << format(copies)
              << (host > 0 ? ", host operators " + format(host) : "") << ", launch overhead "
              << format(overhead) << "\nthroughput " << formatFixed(results.runsPerSecond, 1)
              << " runs a second, with the tensors on the device\n";
  }
  if (options.profile)
    printProfile(results.launches);
}

Json toJson(const runtime::Model &model, const Inputs &inputs, const Results &results,
            const Options &options) {
  Json json = {{"device", model.deviceInfo.name},
               {"description", model.deviceInfo.description},
               {"emulated", isEmulated(model)},
               {"simulated", results.simulation.has_value()},
               {"target", model.variant->target},
               {"threads", results.threads},
               {"inputs", Json::array()},
               {"runs", results.seconds.size()},
               {"median_ms", percentile(results.seconds, 0.5)},
               {"min_ms", percentile(results.seconds, 0)},
               {"p99_ms", percentile(results.seconds, 0.99)}};
  if (const char *format = model.program->format(); *format)
    json["code"] = format;
  if (results.parts)
    json.update(Json{{"kernel_ms", results.parts->kernels},
                     {"copy_ms", results.parts->copies},
                     {"host_ms", results.parts->host},
                     {"overhead_ms", results.parts->overhead},
                     {"launches", results.parts->launches},
                     {"runs_per_second", results.runsPerSecond}});
  for (size_t index = 0; index < inputs.size(); ++index) {
    const runtime::Port &port = model.signature.inputs[index];
    Json dims = Json::array();
    ValueView tensors = inputs[index] ? viewOf(*inputs[index]) : std::nullopt;
    for (size_t position = 0; tensors && position < tensors->size(); ++position) {
      const corbel_tensor &tensor = (*tensors)[position];
      dims.push_back(std::vector(tensor.dims, tensor.dims + tensor.rank));
    }
    json["inputs"].push_back({{"name", port.tensor.name},
                              {"type", corbel_type_name(port.type())},
                              {"dims", !tensors            ? Json()
                                       : port.isSequence() ? dims
                                                           : dims.front()}});
  }
  if (results.simulation)
    json["simulation"] = results.simulation->toJson();
  if (options.profile)
    json["profile"] = Json::array();
  for (const auto &[entry, nodes, cost] : results.launches)
    json["profile"].push_back({{"kind", entry.kind},
                               {"kernel", entry.kernel},
                               {"nodes", nodes},
                               {"calls", entry.calls},
                               {"work_items", entry.work_items},
                               {"flops", entry.flops},
                               {"bytes", entry.bytes},
                               {"median_ms", cost.milliseconds},
                               {"gflops", cost.rate(cost.flops)}});
  return json;
}

} // namespace

void bench(const Options &options) {
  auto model = std::make_shared<runtime::Model>(options.artifact, options.device,
                                                /*checkWeights=*/!options.timingOnly);
  bool isSimulated = model->device->kind() == runtime::DeviceKind::Simulated;
  if (!isSimulated && (options.timingOnly || options.timeline))
    throw runtime::Error(
        CORBEL_ERROR_ARGUMENT, "--timing-only and --timeline are for npu-sim, and this runs on ",
        model->deviceInfo.name, "; compile with --target npu, and give --device npu-sim");
  bool isGenerated = options.inputs.empty();
  Inputs inputs = isGenerated ? generateInputs(model->signature, options.dims)
                              : readInputs(model->signature, options.inputs);
  Results results;
  try {
    results = isSimulated ? simulate(model, inputs, options) : measure(model, inputs, options);
  } catch (const runtime::Error &error) {
    if (!isGenerated || (error.status != CORBEL_ERROR_TENSOR && error.status != CORBEL_ERROR_FAULT))
      throw;
    throw runtime::Error(error.status, error.what(), "; the inputs were generated: set their ",
                         "sizes with --dim NAME=N, or give real ones with --input");
  }
  if (model->limits.hasStreams) {
    results.parts = measureParts(model, inputs);
    results.runsPerSecond = measureThroughput(model, inputs);
  }
  if (options.profile && !isSimulated)
    results.launches = profile(model, inputs, options);

  if (options.json)
    printJson(toJson(*model, inputs, results, options));
  else
    printText(*model, inputs, results, options);
}

} // namespace corbel::cli
