// `corbel bench`: times whole runs and, on request, each launch.

#include "tools/corbel/Commands.h"
#include "tools/corbel/Inputs.h"
#include "tools/corbel/Output.h"

#include <algorithm>
#include <chrono>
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
constexpr Budget warmUp = {1, 1000, 0.25};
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
    auto start = std::chrono::steady_clock::now();
    session.run();
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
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

struct Results {
  unsigned threads;
  std::vector<double> seconds;
  std::vector<LaunchProfile> launches;
};

Results measure(const SharedModel &model, const Inputs &inputs, const Options &options) {
  Session session(model, options.threads, /*profile=*/false);
  setInputs(session, inputs);
  repeat(session, warmUp, [] {});
  return {session.threadCount(), repeat(session, measurement, [] {})};
}

/// In a session of its own, so that its clock readings are no part of the whole runs' times.
std::vector<LaunchProfile> profile(const SharedModel &model, const Inputs &inputs,
                                   const Options &options) {
  Session session(model, options.threads, /*profile=*/true);
  setInputs(session, inputs);
  repeat(session, warmUp, [] {});
  std::vector<std::vector<double>> seconds(session.profileCount());
  repeat(session, profiling, [&] {
    for (size_t step = 0; step < seconds.size(); ++step)
      seconds[step].push_back(session.profile(step).seconds);
  });

  std::vector<LaunchProfile> launches;
  for (size_t step = 0; step < seconds.size(); ++step) {
    corbel_profile_entry entry = session.profile(step);
    launches.push_back({entry,
                        {entry.nodes, entry.nodes + entry.node_count},
                        {percentile(seconds[step], 0.5), static_cast<double>(entry.flops),
                         static_cast<double>(entry.bytes)}});
  }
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
  auto time = [&](double fraction) {
    double milliseconds = percentile(results.seconds, fraction);
    return formatFixed(milliseconds, milliseconds < 0.1 ? 5 : 3) + " ms";
  };
  std::cout << "median " << time(0.5) << ", min " << time(0) << ", p99 " << time(0.99) << ", over "
            << results.seconds.size() << " runs\n";
  if (options.profile)
    printProfile(results.launches);
}

Json toJson(const runtime::Model &model, const Inputs &inputs, const Results &results,
            const Options &options) {
  Json json = {{"device", model.deviceInfo.name},
               {"description", model.deviceInfo.description},
               {"target", model.variant->target},
               {"threads", results.threads},
               {"inputs", Json::array()},
               {"runs", results.seconds.size()},
               {"median_ms", percentile(results.seconds, 0.5)},
               {"min_ms", percentile(results.seconds, 0)},
               {"p99_ms", percentile(results.seconds, 0.99)}};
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
                                                /*checkWeights=*/true);
  bool isGenerated = options.inputs.empty();
  Inputs inputs = isGenerated ? generateInputs(model->signature, options.dims)
                              : readInputs(model->signature, options.inputs);
  Results results;
  try {
    results = measure(model, inputs, options);
  } catch (const runtime::Error &error) {
    if (!isGenerated || (error.status != CORBEL_ERROR_TENSOR && error.status != CORBEL_ERROR_FAULT))
      throw;
    throw runtime::Error(error.status, error.what(), "; the inputs were generated: set their ",
                         "sizes with --dim NAME=N, or give real ones with --input");
  }
  if (options.profile)
    results.launches = profile(model, inputs, options);

  if (options.json)
    printJson(toJson(*model, inputs, results, options));
  else
    printText(*model, inputs, results, options);
}

} // namespace corbel::cli
