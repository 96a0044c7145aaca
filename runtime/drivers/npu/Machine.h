// The sizes and rates of a tile machine, which the compiler plans for and the simulator keeps to.
//
//     chip ══ link ══ chip                    DMA engines ────┐
//      ├─ DRAM                        a tile: systolic array ─┼─ scratchpad
//      ├─ shared SRAM                         vector unit ────┘
//      └─ network ── rows × columns tiles

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace corbel::npu {

/// What the array multiplies. It sums floats in 32 bits, and so it does integers.
enum class ArrayType : uint8_t { FP32, FP16, BF16, Int8 };

/// As a description spells it: "fp32".
const char *nameOf(ArrayType type);

/// Latencies and costs are in cycles, unless their names give another unit.
struct Machine {
  /// Of the file and of the encoding.
  static constexpr int64_t version = 1;

  struct Chips {
    /// How many a model may be spread over. Everything outside this struct describes one.
    int64_t count;
    /// Out of one chip, and as much into it, whichever chips are at the other end.
    double linkBytesPerSecond;
    double linkLatencySeconds;
  };

  struct Tiles {
    int64_t rows, columns;
    int64_t scratchpadBytes;

    int64_t count() const { return rows * columns; }
  };

  /// Weight-stationary: it holds a depth × columns block of weights while rows of the input pass.
  struct Array {
    int64_t rows, columns;
    /// With 2, the next weights load while rows pass the last.
    int64_t weightBuffers;
    /// A cell's multiply-adds in a cycle, by ArrayType: a power of two, or 0 if it lacks the type.
    double rates[4];

    double rate(ArrayType type) const { return rates[static_cast<size_t>(type)]; }
    bool supports(ArrayType type) const { return rate(type) > 0; }
    /// The depth of a block of weights: a cell holds as many as it multiplies in a cycle.
    int64_t depth(ArrayType type) const {
      return rate(type) > 1 ? rows * static_cast<int64_t>(rate(type)) : rows;
    }
    /// Between one row of the input and the next. The type is supported.
    int64_t cyclesPerRow(ArrayType type) const {
      return rate(type) < 1 ? static_cast<int64_t>(1 / rate(type)) : 1;
    }
  };

  struct Sequencer {
    /// The instructions that may wait for each engine.
    int64_t queueDepth;
    /// To start a launch on all tiles, and to learn that it has ended.
    int64_t launchCycles;
  };

  struct Vector {
    /// Each does one operation of up to 32 bits in a cycle.
    int64_t lanes;
    int64_t latency;
    /// What a lane spends on a division, a root or a transcendental.
    int64_t specialCycles;
  };

  struct DMA {
    /// In each tile. With 1, the queues of loads and of stores share it.
    int64_t engines;
    int64_t setupCycles;
  };

  struct Network {
    /// Into one tile, and as much out of it.
    int64_t bytesPerCycle;
    int64_t hopLatency;
  };

  struct Shared {
    /// May be 0.
    int64_t bytes;
    /// For all tiles together.
    int64_t bytesPerCycle;
    int64_t latency;
  };

  struct DRAM {
    int64_t bytes;
    /// Reads and writes together.
    double bytesPerSecond;
    double latencySeconds;
    /// It moves whole, aligned bursts.
    int64_t burstBytes;
  };

  std::string name;
  double clockHertz;
  Chips chips;
  Tiles tiles;
  Sequencer sequencer;
  Array array;
  Vector vector;
  DMA dma;
  Network network;
  Shared shared;
  DRAM dram;

  double cycles(double seconds) const { return seconds * clockHertz; }
  double dramBytesPerCycle() const { return dram.bytesPerSecond / clockHertz; }
  double linkBytesPerCycle() const { return chips.linkBytesPerSecond / clockHertz; }
  /// Of one tile.
  double multiplyAddsPerCycle(ArrayType type) const {
    return static_cast<double>(array.rows * array.columns) * array.rate(type);
  }
};

/// The built-in machines. The first is the default.
std::span<const Machine> presets();

/// One number of a description. The file's reader, its printer and the encoding all go by these.
struct Field {
  /// As in "dram.latency_ns".
  const char *path;
  std::variant<int64_t *, double *> value;
  /// The range, in the file's unit.
  double least, greatest;
  /// The file's unit, in the struct's: 1024 for KiB.
  double unit = 1;

  double get() const;
  void set(double number) const;
};

/// In the order of the file.
std::vector<Field> fieldsOf(Machine &machine);

/// The machine as an artifact holds it.
std::string encode(const Machine &machine);

/// Throws a runtime::Error if it is damaged or too new.
Machine decodeMachine(std::string_view bytes);

/// As in "4 chips, each with 8 tiles of 4.0 MiB, 32.0 MiB of shared SRAM and 16.0 GiB of DRAM".
std::string summarize(const Machine &machine);

} // namespace corbel::npu
