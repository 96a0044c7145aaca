// `corbel bench`: times whole runs, their parts on a GPU, and on request each launch.

#include "tools/corbel/Generate.h"
#include "tools/corbel/Profile.h"
#include "tools/corbel/Simulation.h"
#include "tools/corbel/Timing.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace corbel::cli {
namespace {

using runtime::Session;
using SharedModel = std::shared_ptr<const runtime::Model>;

double milliseconds(const std::vector<double> &seconds, double fraction) {
  return percentile(seconds, fraction) * 1e3;
}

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
  std::optional<Profile> profile;
  std::optional<Simulation> simulation;
  /// For each input.
  std::vector<bool> isGenerated;
};

/// Of the latest run.
std::vector<double> stepSeconds(const Session &session) {
  std::vector<double> seconds(session.profileCount());
  for (size_t step = 0; step < seconds.size(); ++step)
    seconds[step] = session.profile(step).seconds;
  return seconds;
}

Results simulate(const SharedModel &model, const Inputs &inputs, const Options &options) {
  Session session(model, {.profile = true});
  setInputs(session, inputs);
  Simulation simulation(*model, session, options);
  Results results = {session.threadCount(), {simulation.seconds()}};
  if (options.profile)
    results.profile.emplace(*model, session, stepSeconds(session), options);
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
    return milliseconds(seconds, 0.5);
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
    ValueView tensors = viewOf(inputs[index]);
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

/// In a session of its own, so that its clock readings are no part of the whole runs' times.
Profile profile(const SharedModel &model, const Inputs &inputs, const Options &options) {
  Session session(model, {.threads = options.threads, .profile = true});
  setInputs(session, inputs);
  repeat(session, warmUp, [] {});
  std::vector<std::vector<double>> samples(session.profileCount());
  repeat(session, profiling, [&] {
    for (size_t step = 0; step < samples.size(); ++step)
      samples[step].push_back(session.profile(step).seconds);
  });
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(),
                         [](auto &each) { return percentile(each, 0.5); });
  return {*model, session, medians, options};
}

void printText(const runtime::Model &model, const Inputs &inputs, const Results &results,
               const Options &options) {
  std::cout << "ran on " << formatDevice(model, results.threads) << "\n";
  for (size_t index = 0; index < inputs.size(); ++index) {
    const runtime::Port &port = model.signature.inputs[index];
    std::cout << port.label() << ": " << formatValue(port, viewOf(inputs[index]))
              << (results.isGenerated[index] ? ", generated\n" : "\n");
  }
  if (results.simulation)
    return results.simulation->print();
  if (isEmulated(model))
    std::cout
        << "the device is emulated: these are the emulator's times, and say nothing of a GPU\n";
  auto format = [](double time) { return formatFixed(time, time < 0.1 ? 5 : 3) + " ms"; };
  auto time = [&](double fraction) { return format(milliseconds(results.seconds, fraction)); };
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
    results.profile->print();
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
               {"median_ms", milliseconds(results.seconds, 0.5)},
               {"p50_ms", milliseconds(results.seconds, 0.5)},
               {"min_ms", milliseconds(results.seconds, 0)},
               {"p99_ms", milliseconds(results.seconds, 0.99)}};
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
    ValueView tensors = viewOf(inputs[index]);
    for (size_t position = 0; tensors && position < tensors->size(); ++position) {
      const corbel_tensor &tensor = (*tensors)[position];
      dims.push_back(std::vector(tensor.dims, tensor.dims + tensor.rank));
    }
    json["inputs"].push_back({{"name", port.tensor.name},
                              {"type", corbel_type_name(port.type())},
                              {"dims", !tensors            ? Json()
                                       : port.isSequence() ? dims
                                                           : dims.front()},
                              {"generated", bool(results.isGenerated[index])}});
  }
  if (results.simulation)
    json["simulation"] = results.simulation->toJson();
  if (options.profile)
    json.update(results.profile->toJson());
  return json;
}

} // namespace

void bench(const Options &options) {
  auto model = std::make_shared<runtime::Model>(options.artifact, options.device,
                                                /*checkWeights=*/!options.timingOnly);
  bool isSimulated = model->device->kind() == runtime::DeviceKind::Simulated;
  if (!isSimulated && options.timingOnly)
    throw runtime::Error(CORBEL_ERROR_ARGUMENT, "--timing-only is for npu-sim, and this runs on ",
                         model->deviceInfo.name,
                         "; compile with --target npu, and give --device npu-sim");
  Inputs inputs = readInputs(model->signature, options.inputs);
  Results results;
  // A simulation is too slow to make twice, so it is its own trial.
  Trial simulation = [&](const Inputs &candidates) {
    results = simulate(model, candidates, options);
    return true;
  };
  std::vector<bool> isGenerated =
      generateInputs(model->signature, inputs, options.dims,
                     isSimulated ? simulation : runOnce(model, options.threads));
  if (!results.simulation)
    results = (isSimulated ? simulate : measure)(model, inputs, options);
  results.isGenerated = std::move(isGenerated);
  if (model->limits.hasStreams) {
    results.parts = measureParts(model, inputs);
    results.runsPerSecond = measureThroughput(model, inputs);
  }
  if (!isSimulated && (options.profile || options.timeline))
    results.profile = profile(model, inputs, options);
  if (options.timeline && isSimulated)
    results.simulation->writeTimeline(*options.timeline);
  else if (options.timeline)
    results.profile->writeTimeline(*options.timeline, formatDevice(*model, results.threads));

  if (options.json)
    printJson(toJson(*model, inputs, results, options));
  else
    printText(*model, inputs, results, options);
}

} // namespace corbel::cli
