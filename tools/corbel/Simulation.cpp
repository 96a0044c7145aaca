// `corbel bench` on a simulated NPU: where the cycles go, and how near that is to the roofline.

#include "tools/corbel/Simulation.h"

#include "runtime/drivers/Group.h"
#include "runtime/drivers/npu/NPUDriver.h"
#include "runtime/support/Error.h"
#include "tools/corbel/Trace.h"

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

namespace corbel::cli {

using npu::Cycles;
using npu::Engine;
using runtime::concat;
using runtime::formatBytes;
using runtime::printable;

static constexpr std::array engineNames = {"load", "store", "array", "vector"};

static double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

static std::string percent(double share) { return formatFixed(100 * share, 1); }

/// Without values, the host would go on from whatever memory holds.
static void requireNoDataOnHost(const runtime::Model &model) {
  const auto &steps = model.plan().steps;
  for (size_t step = 0; step < steps.size(); ++step)
    if (steps[step]->action.AsRead() || steps[step]->action.AsHost())
      throw runtime::Error(CORBEL_ERROR_ARGUMENT,
                           "--timing-only computes no values, and the host reads some at step ",
                           step, " of this model; leave the option out");
}

Simulation::Simulation(const runtime::Model &model, runtime::Session &session,
                       const Options &options) {
  if (options.timingOnly)
    requireNoDataOnHost(model);
  // Several chips do alike, so the first is described.
  runtime::Queue *whole = &session.queue();
  auto *group = dynamic_cast<runtime::GroupQueue *>(whole);
  std::span<runtime::Queue *const> chips = group ? group->members() : std::span(&whole, 1);
  chipCount = chips.size();
  for (runtime::Queue *chip : chips)
    dynamic_cast<npu::SimulatedQueue &>(*chip).recording().hasValues = !options.timingOnly;
  auto &queue = dynamic_cast<npu::SimulatedQueue &>(*chips.front());
  queue.recording().hasTimeline = options.timeline.has_value();
  queue.recording().countsUsedBytes = true;
  session.run();
  machine = queue.machine();
  recording = queue.recording();

  for (size_t step = 0; step < session.profileCount(); ++step) {
    corbel_profile_entry entry = session.profile(step);
    recording.steps[step].ranOnHost |=
        entry.calls != 0 && model.plan().steps[step]->action.AsHost();
    if (recording.steps[step].cycles > 0 || recording.steps[step].ranOnHost)
      addLayer(step, entry);
  }
  for (auto [address, bytes] : recording.usedBytes)
    unavoidableBytes += bytes;
}

void Simulation::addLayer(size_t step, const corbel_profile_entry &entry) {
  Layer layer = {
      recording.steps[step], step, entry.kind, {entry.nodes, entry.nodes + entry.node_count}};
  double executed = 0;
  for (size_t type = 0; type < layer.multiplyAdds.size(); ++type)
    if (auto count = static_cast<double>(layer.multiplyAdds[type]); count > 0) {
      executed += count;
      layer.computeBound += count / machine.multiplyAddsPerCycle(static_cast<npu::ArrayType>(type));
    }
  // Padding and repeated work do not count: only as much as the graph has.
  layer.computeBound *= std::min(1.0, ratio(static_cast<double>(entry.flops) / 2, executed)) /
                        static_cast<double>(machine.tiles.count());

  total.cycles += layer.cycles;
  total.stalled += layer.stalled;
  total.arrayCycles += layer.arrayCycles;
  total.computeBound += layer.computeBound;
  total.dramReadBytes += layer.dramReadBytes;
  total.dramWrittenBytes += layer.dramWrittenBytes;
  total.sharedBytes += layer.sharedBytes;
  for (size_t engine = 0; engine < npu::engineCount; ++engine)
    total.busy[engine] += layer.busy[engine];
  hostSteps += layer.ranOnHost;
  layers.push_back(std::move(layer));
}

/// The array's is its share of the peak, and another engine's the share of time that it is busy.
double Simulation::utilisation(const Layer &layer, Engine engine) const {
  Cycles busy =
      layer.busy[static_cast<size_t>(engine)] / static_cast<double>(machine.tiles.count());
  return ratio(engine == Engine::Array ? layer.computeBound : busy, layer.cycles);
}

Cycles Simulation::memoryBound() const {
  return static_cast<double>(unavoidableBytes) / machine.dramBytesPerCycle();
}

double Simulation::rooflineShare() const {
  return ratio(std::max(total.computeBound, memoryBound()), recording.cycles);
}

void Simulation::print() const {
  auto time = [&](Cycles cycles) { return formatFixed(microseconds(cycles) / 1e3, 4) + " ms"; };
  std::cout << "machine " << printable(machine.name) << ": " << summarize(machine) << "\n"
            << "simulated time " << time(recording.cycles) << ", " << std::llround(recording.cycles)
            << " cycles on " << formatCount(chipCount, "chip", "chips")
            << (recording.hasValues ? "" : ", without values") << "\n"
            << percent(rooflineShare()) << "% of the roofline bound, the larger of "
            << time(total.computeBound) << " for the products and " << time(memoryBound())
            << " for " << formatBytes(unavoidableBytes) << " through DRAM\n";
  if (hostSteps != 0)
    std::cout << "the time leaves out " << formatCount(hostSteps, "step", "steps")
              << " on the host\n";

  Table table("><>>>>>>>><");
  table.add({"step", "kind", "us", "%", "stalled us", "array %", "vector %", "load %", "DRAM read",
             "written", "nodes"});
  auto addRow = [&](const std::string &step, const Layer &layer) {
    if (layer.ranOnHost)
      return table.add({step, printable(layer.kind), "(host)", "", "", "", "", "", "", "",
                        formatNodes(layer.nodes)});
    table.add(
        {step, printable(layer.kind), formatFixed(microseconds(layer.cycles), 2),
         percent(ratio(layer.cycles, total.cycles)), formatFixed(microseconds(layer.stalled), 2),
         percent(utilisation(layer, Engine::Array)), percent(utilisation(layer, Engine::Vector)),
         percent(utilisation(layer, Engine::Load)), formatBytes(layer.dramReadBytes),
         formatBytes(layer.dramWrittenBytes), formatNodes(layer.nodes)});
  };
  for (const Layer &layer : layers)
    addRow(std::to_string(layer.step), layer);
  addRow("all", total);
  std::cout << "\n";
  table.print();
}

Json Simulation::toJson(const Layer &layer) const {
  Json shares, busy;
  for (size_t engine = 0; engine < npu::engineCount; ++engine) {
    shares[engineNames[engine]] = utilisation(layer, static_cast<Engine>(engine));
    busy[engineNames[engine]] = std::llround(layer.busy[engine]);
  }
  return {{"cycles", std::llround(layer.cycles)},
          {"stalled_cycles", std::llround(layer.stalled)},
          {"array_cycles", std::llround(layer.arrayCycles)},
          {"utilisation", shares},
          {"busy_cycles", busy},
          {"dram_read_bytes", layer.dramReadBytes},
          {"dram_written_bytes", layer.dramWrittenBytes},
          {"shared_bytes", layer.sharedBytes}};
}

Json Simulation::toJson() const {
  Json json = {{"machine", machine.name}, {"values", recording.hasValues}};
  json.update(toJson(total));
  json["roofline"] = {{"compute_ms", microseconds(total.computeBound) / 1e3},
                      {"dram_ms", microseconds(memoryBound()) / 1e3},
                      {"dram_bytes", unavoidableBytes},
                      {"share", rooflineShare()}};
  json["layers"] = Json::array();
  for (const Layer &layer : layers) {
    Json entry = {{"step", layer.step},
                  {"kind", layer.kind},
                  {"nodes", layer.nodes},
                  {"on_host", layer.ranOnHost}};
    entry.update(toJson(layer));
    json["layers"].push_back(entry);
  }
  return json;
}

void Simulation::writeTimeline(const std::string &path) const {
  Trace trace(path);
  auto track = [](int64_t tile, Engine engine) {
    return Trace::Track{tile - npu::Span::chip, static_cast<int64_t>(engine)};
  };
  trace.nameGroup(0, machine.name + " (simulated)");
  trace.nameTrack(track(npu::Span::chip, Engine::Load), "weights into shared SRAM");
  trace.nameTrack(track(npu::Span::chip, Engine::Array), "launches");
  if (chipCount > 1)
    trace.nameTrack(track(npu::Span::chip, Engine::Store), "collectives");
  for (int64_t tile = 0; tile < machine.tiles.count(); ++tile) {
    trace.nameGroup(track(tile, Engine::Load).group, concat("tile ", tile));
    for (size_t engine = 0; engine < npu::engineCount; ++engine)
      trace.nameTrack(track(tile, static_cast<Engine>(engine)), engineNames[engine]);
  }

  for (const npu::Span &span : recording.timeline) {
    std::string name = span.activity;
    Json details;
    if (auto layer = std::ranges::lower_bound(layers, span.step, {}, &Layer::step);
        span.tile == npu::Span::chip && layer != layers.end()) {
      name = concat(span.step, " ", layer->kind);
      details = {{"nodes", layer->nodes}};
    }
    trace.addSlice(track(span.tile, span.engine), name, span.start / machine.clockHertz,
                   span.end / machine.clockHertz, details);
  }
  trace.commit();
}

} // namespace corbel::cli
