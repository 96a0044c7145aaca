// What the commands show of a simulated NPU.

#pragma once

#include "runtime/drivers/npu/simulator/Recording.h"
#include "tools/corbel/Commands.h"
#include "tools/corbel/Inputs.h"
#include "tools/corbel/Output.h"

namespace corbel::cli {

/// One run on `npu-sim`. A second would take the same cycles.
class Simulation {
public:
  /// `session` profiles, has its inputs, and has not run.
  Simulation(const runtime::Model &model, runtime::Session &session, const Options &options);

  double seconds() const { return recording.cycles / machine.clockHertz; }

  void print() const;
  Json toJson() const;

  /// In the JSON trace format that Perfetto opens: a process for each tile, a thread for each
  /// engine.
  void writeTimeline(const std::string &path) const;

private:
  /// A step that was taken, or all of them.
  struct Layer : npu::StepRecord {
    size_t step = 0;
    std::string kind;
    std::vector<std::string> nodes;
    /// What its products would take with every cell of every array at work on them.
    npu::Cycles computeBound = 0;
  };

  void addLayer(size_t step, const corbel_profile_entry &entry);
  double microseconds(npu::Cycles cycles) const { return cycles / machine.clockHertz * 1e6; }
  double utilisation(const Layer &layer, npu::Engine engine) const;
  npu::Cycles memoryBound() const;
  double rooflineShare() const;
  Json toJson(const Layer &layer) const;

  npu::Machine machine;
  npu::Recording recording;
  size_t chipCount = 1;
  std::vector<Layer> layers;
  Layer total;
  size_t hostSteps = 0;
  /// Of the weights, inputs and outputs: what must cross to or from DRAM once.
  int64_t unavoidableBytes = 0;
};

} // namespace corbel::cli
