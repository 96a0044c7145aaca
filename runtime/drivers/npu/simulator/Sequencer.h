// A tile's sequencer: follows the program, and turns what is for the engines into tasks.

#pragma once

#include "runtime/drivers/npu/simulator/Task.h"

#include <span>

namespace corbel::npu {

class Sequencer {
public:
  void start(std::span<const Instruction> program, int64_t tile, int64_t grid,
             std::span<const int64_t> sizes, Cycles now);

  /// Goes on to the next instruction for an engine, and returns which; none at the program's end.
  std::optional<Engine> advance();

  /// Takes that instruction, given when its queue has room for it.
  Task issue(Cycles room);

  uint32_t position() const { return next; }
  Cycles time() const { return clock; }

private:
  struct OpenLoop {
    uint32_t start;
    int64_t iteration, count;
  };

  int64_t &at(Register name) { return registers[static_cast<size_t>(name)]; }
  int64_t read(Operand operand) const {
    return operand.isRegister ? registers[operand.value] : operand.value;
  }
  Matrix read(const View &view, int64_t rows, int64_t columns) const;
  Box read(const Transfer &transfer) const;
  void enter(const Loop &loop);
  void repeat();

  std::span<const Instruction> program;
  uint32_t next = 0;
  Cycles clock = 0;
  std::vector<int64_t> registers;
  std::vector<OpenLoop> loops;
  std::array<int64_t, semaphoreCount> tickets = {};
  /// The latest to be issued, which give a Multiply its other sizes.
  std::optional<Matrix> weights;
};

} // namespace corbel::npu
