// The built-in machines, and the fields and encoding of any machine.

#include "runtime/drivers/npu/Machine.h"

#include "runtime/support/Error.h"

#include <array>
#include <cmath>

namespace corbel::npu {

using runtime::Error;

static constexpr int64_t kib = 1 << 10, mib = 1 << 20, gib = 1 << 30;

const char *nameOf(ArrayType type) {
  return std::array{"fp32", "fp16", "bf16", "int8"}[static_cast<size_t>(type)];
}

/// docs/npu.md says which of these figures are public, and which are assumed.
std::span<const Machine> presets() {
  static const std::array all = {
      Machine{.name = "atom",
              .clockHertz = 1e9,
              .chips = {.count = 4, .linkBytesPerSecond = 32e9, .linkLatencySeconds = 2e-6},
              .tiles = {.rows = 2, .columns = 4, .scratchpadBytes = 4 * mib},
              .sequencer = {.queueDepth = 256, .launchCycles = 100},
              .array = {.rows = 32, .columns = 64, .weightBuffers = 2, .rates = {0.25, 1, 1, 4}},
              .vector = {.lanes = 128, .latency = 8, .specialCycles = 4},
              .dma = {.engines = 2, .setupCycles = 8},
              .network = {.bytesPerCycle = 128, .hopLatency = 2},
              .shared = {.bytes = 32 * mib, .bytesPerCycle = 1024, .latency = 20},
              .dram = {16 * gib, 256e9, 200e-9, 64}},
      Machine{.name = "xdna",
              .clockHertz = 1e9,
              .chips = {.count = 1, .linkBytesPerSecond = 16e9, .linkLatencySeconds = 2e-6},
              .tiles = {.rows = 4, .columns = 4, .scratchpadBytes = 64 * kib},
              .sequencer = {.queueDepth = 256, .launchCycles = 100},
              .array = {.rows = 8, .columns = 16, .weightBuffers = 2, .rates = {0.25, 1, 1, 2}},
              .vector = {.lanes = 16, .latency = 8, .specialCycles = 4},
              .dma = {.engines = 2, .setupCycles = 8},
              .network = {.bytesPerCycle = 8, .hopLatency = 4},
              .shared = {.bytes = 2 * mib, .bytesPerCycle = 128, .latency = 20},
              .dram = {8 * gib, 32e9, 200e-9, 64}},
      Machine{.name = "gemmini",
              .clockHertz = 1e9,
              .chips = {.count = 1, .linkBytesPerSecond = 16e9, .linkLatencySeconds = 2e-6},
              .tiles = {.rows = 1, .columns = 1, .scratchpadBytes = (256 + 64) * kib},
              .sequencer = {.queueDepth = 256, .launchCycles = 100},
              .array = {.rows = 16, .columns = 16, .weightBuffers = 2, .rates = {0.25, 1, 1, 1}},
              .vector = {.lanes = 16, .latency = 8, .specialCycles = 4},
              .dma = {.engines = 2, .setupCycles = 8},
              .network = {.bytesPerCycle = 16, .hopLatency = 2},
              .shared = {.bytes = 512 * kib, .bytesPerCycle = 16, .latency = 20},
              .dram = {4 * gib, 16e9, 100e-9, 64}}};
  return all;
}

double Field::get() const {
  return std::visit([&](auto *number) { return static_cast<double>(*number) / unit; }, value);
}

void Field::set(double number) const {
  if (int64_t *const *whole = std::get_if<int64_t *>(&value))
    **whole = std::llround(number * unit);
  else
    *std::get<double *>(value) = number * unit;
}

/// The upper limits keep on-chip addresses within 31 bits, and the simulator's tables small.
std::vector<Field> fieldsOf(Machine &machine) {
  auto &[name, clockHertz, chips, tiles, sequencer, array, vector, dma, network, shared, dram] =
      machine;
  return {{"clock_mhz", &clockHertz, 1, 1e5, 1e6},
          {"chips.count", &chips.count, 1, 64},
          {"chips.link_gb_per_s", &chips.linkBytesPerSecond, 1e-3, 1e6, 1e9},
          {"chips.link_latency_ns", &chips.linkLatencySeconds, 0, 1e7, 1e-9},
          {"tiles.rows", &tiles.rows, 1, 16},
          {"tiles.columns", &tiles.columns, 1, 16},
          {"tiles.scratchpad_kib", &tiles.scratchpadBytes, 16, mib, kib},
          {"sequencer.queue_depth", &sequencer.queueDepth, 1, 65536},
          {"sequencer.launch_cycles", &sequencer.launchCycles, 0, 1e7},
          {"array.rows", &array.rows, 1, 1024},
          {"array.columns", &array.columns, 1, 1024},
          {"array.weight_buffers", &array.weightBuffers, 1, 2},
          {"array.rates.fp32", &array.rates[0], 0, 16},
          {"array.rates.fp16", &array.rates[1], 0, 16},
          {"array.rates.bf16", &array.rates[2], 0, 16},
          {"array.rates.int8", &array.rates[3], 0, 16},
          {"vector.lanes", &vector.lanes, 1, 65536},
          {"vector.latency_cycles", &vector.latency, 0, 1e6},
          {"vector.special_cycles", &vector.specialCycles, 1, 1024},
          {"dma.engines", &dma.engines, 1, 2},
          {"dma.setup_cycles", &dma.setupCycles, 0, 1e6},
          {"network.bytes_per_cycle", &network.bytesPerCycle, 1, mib},
          {"network.hop_latency_cycles", &network.hopLatency, 0, 1e6},
          {"shared.size_kib", &shared.bytes, 0, mib, kib},
          {"shared.bytes_per_cycle", &shared.bytesPerCycle, 1, mib},
          {"shared.latency_cycles", &shared.latency, 0, 1e6},
          {"dram.size_mib", &dram.bytes, 1, 16 * mib, mib},
          {"dram.gb_per_s", &dram.bytesPerSecond, 1e-3, 1e6, 1e9},
          {"dram.latency_ns", &dram.latencySeconds, 0, 1e7, 1e-9},
          {"dram.burst_bytes", &dram.burstBytes, 1, 4096}};
}

/// The version and each field as the struct has them, in 64 bits. Then the name.
std::string encode(const Machine &machine) {
  std::string bytes;
  auto appendWord = [&](const auto *word) {
    bytes.append(reinterpret_cast<const char *>(word), sizeof(*word));
  };
  appendWord(&Machine::version);
  Machine copy = machine;
  for (const Field &field : fieldsOf(copy))
    std::visit(appendWord, field.value);
  return bytes + machine.name;
}

Machine decodeMachine(std::string_view bytes) {
  auto check = [](bool holds) {
    if (!holds)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: its NPU's description is bad");
  };
  auto takeWord = [&](auto *word) {
    check(bytes.size() >= sizeof(*word));
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char *>(word), sizeof(*word)));
  };

  int64_t version = 0;
  takeWord(&version);
  if (version > Machine::version)
    throw Error(CORBEL_ERROR_VERSION, "the artifact describes its NPU in version ", version,
                ", and this runtime reads up to ", Machine::version, "; update Corbel");
  Machine machine = {};
  for (const Field &field : fieldsOf(machine)) {
    std::visit(takeWord, field.value);
    // A change of unit may round a limit outwards.
    check(field.get() >= field.least * 0.999 && field.get() <= field.greatest * 1.001);
  }
  machine.name = bytes;
  return machine;
}

std::string summarize(const Machine &machine) {
  using runtime::concat;
  using runtime::formatBytes;
  int64_t chips = machine.chips.count, tiles = machine.tiles.count();
  return concat(chips, chips == 1 ? " chip with " : " chips, each with ", tiles,
                tiles == 1 ? " tile of " : " tiles of ", formatBytes(machine.tiles.scratchpadBytes),
                ", ", formatBytes(machine.shared.bytes), " of shared SRAM and ",
                formatBytes(machine.dram.bytes), " of DRAM");
}

} // namespace corbel::npu
