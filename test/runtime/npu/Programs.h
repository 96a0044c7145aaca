// Helps to assemble programs by hand, and runs them on a chip.

#pragma once

#include "runtime/drivers/npu/simulator/Chip.h"
#include "test/runtime/Fixtures.h"

namespace corbel::npu {

using Program = std::vector<Instruction>;

inline Program operator+(Program first, const Program &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Register r(uint16_t number) { return Register{number}; }

/// `count` elements from the start of a buffer, or to it.
inline Transfer load(uint32_t buffer, Operand address, Operand count, uint8_t elementBytes = 4) {
  return {.elementBytes = elementBytes,
          .buffer = buffer,
          .address = address,
          .dimensions = {{count, 1, 1}}};
}

inline Transfer store(uint32_t buffer, Operand address, Operand count, uint8_t elementBytes = 4) {
  Transfer transfer = load(buffer, address, count, elementBytes);
  transfer.engine = Engine::Store;
  transfer.isStore = true;
  return transfer;
}

/// What `later` does next waits for what `earlier` has been given.
inline Program order(Engine earlier, Engine later) {
  auto semaphore = static_cast<uint8_t>(earlier);
  return {Signal{earlier, semaphore, r(100)}, Wait{later, semaphore, r(100)}};
}

inline Program onTile(int32_t tile, const Program &body) {
  return Program{Scalar{ScalarOp::Equal, r(101), tileRegister, tile}, Loop{r(102), r(101)}} + body +
         Program{End()};
}

template <typename T> FarBuffer bufferOf(std::vector<T> &values, bool isOnChip = false) {
  std::span bytes = std::as_writable_bytes(std::span(values));
  return {bytes, isOnChip ? std::ssize(bytes) : 0};
}

inline auto violates(const std::string &text) {
  return test::fails<runtime::Error>(CORBEL_ERROR_DEVICE, text);
}

/// One tile of the default preset, without the small costs that would blur a count.
class Simulation : public testing::Test {
protected:
  Simulation() {
    machine.tiles.rows = machine.tiles.columns = 1;
    machine.sequencer.launchCycles = machine.dma.setupCycles = machine.network.hopLatency = 0;
  }

  /// Returns the cycles of one launch.
  Cycles run(const Program &program, std::vector<FarBuffer> buffers = {},
             const std::vector<int64_t> &sizes = {}) {
    Module module = {
        .kernels = {{.symbol = "test", .buffers = uint32_t(buffers.size()), .program = program}}};
    module = decodeModule(encode(module));
    Job job = {
        .kernel = module.kernels.data(), .buffers = std::move(buffers), .sizes = sizes, .grid = 1};
    recording = {.hasValues = recording.hasValues, .hasTimeline = true, .steps = {StepRecord()}};
    Chip chip(machine);
    chip.begin({&job, 1}, 0, recording);
    fault = chip.runNext();
    return recording.cycles;
  }

  /// Loads each source at a multiple of `slot`, runs `body` on `engine`, and stores from `3 *
  /// slot`.
  template <typename Result, typename... Sources>
  std::vector<Result> compute(Engine engine, const Program &body, size_t count,
                              std::vector<Sources>... sources) {
    std::vector<Result> result(count);
    Program program;
    int32_t next = 0;
    ((program.emplace_back(load(next + 1, next * slot, sources.size(), sizeof(Sources))), ++next),
     ...);
    run(program + order(Engine::Load, engine) + body + order(engine, Engine::Store) +
            Program{store(0, 3 * slot, count, sizeof(Result))},
        {bufferOf(result), bufferOf(sources)...});
    return result;
  }

  static constexpr int32_t slot = 1 << 19;

  Machine machine = presets().front();
  Recording recording;
  uint32_t fault = 0;
};

} // namespace corbel::npu
