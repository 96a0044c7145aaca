// The code section of a variant for `npu-sim`: a machine, and a program for each kernel.

#pragma once

#include "runtime/drivers/npu/Instructions.h"

#include <string>
#include <string_view>

namespace corbel::npu {

/// A launch starts `program` on every tile of a chip, once. The program shares out the grid.
struct Kernel {
  std::string symbol;
  /// The numbers of buffers and of sizes that a launch gives it.
  uint32_t buffers = 0, sizes = 0;
  /// The buffers that it reads about whole. Where one is a weight, it pays to *stage* it: to copy
  /// it from DRAM to shared SRAM while earlier launches run.
  std::vector<uint32_t> staged;
  /// It has no program, and is the function `symbol` of the module's `hostCode`.
  bool runsOnHost = false;
  /// Why, for people: "it computes in float64".
  std::string obstacle;
  std::vector<Instruction> program;
};

struct Module {
  /// The Machine that it was compiled for, encoded.
  std::string machine;
  /// In the order of the variant's kernels.
  std::vector<Kernel> kernels;
  /// Empty, or a shared object of CPU kernels for any x86-64.
  std::string hostCode;
};

std::string encode(const Module &module);

/// Throws a runtime::Error unless the bytes are a module whose programs are well formed: every
/// enumerator, register, semaphore and buffer exists, lists have their lengths, and loops nest.
/// What depends on values or on the machine is left to whoever runs it.
Module decodeModule(std::string_view bytes);

std::string disassemble(const Instruction &instruction);
std::string disassemble(const Module &module);

} // namespace corbel::npu
