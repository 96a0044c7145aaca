// What the executor asks of a kind of hardware.
//
// A Device loads a variant as a Program, which a model shares between its sessions. Each session
// has a Queue, which owns memory and runs commands. An address belongs to the device: the executor
// adds offsets to it, and never reads through it.

#pragma once

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/include/corbel.h"

#include <memory>
#include <optional>
#include <span>

namespace corbel::runtime {

/// A step of a plan, with its shapes and addresses filled in.
struct Command {
  enum class Kind : uint8_t { Launch, Copy };

  Kind kind;
  /// An index into the variant's kernels.
  uint32_t kernel;
  /// A copy has its source, then its destination.
  std::span<void *const> buffers;
  std::span<const int64_t> sizes;
  /// The work items of a launch, or the bytes of a copy.
  int64_t count;
};

struct Fault {
  size_t command;
  /// What the kernel reported.
  int32_t code;
};

/// Device memory, aligned to `bufferAlignment`.
class Allocation {
public:
  virtual ~Allocation() = default;
  virtual std::span<std::byte> range() const = 0;
};

class Queue {
public:
  virtual ~Queue() = default;

  /// The host threads that compute.
  virtual unsigned threadCount() const = 0;

  virtual std::unique_ptr<Allocation> allocate(uint64_t bytes) = 0;

  /// Runs the commands in order, and allocates nothing. A fault ends the run. `seconds` is empty,
  /// or receives each command's time.
  virtual std::optional<Fault> execute(std::span<const Command> commands,
                                       std::span<double> seconds) = 0;
};

/// Thread-safe. It may refer to the artifact that it was loaded from.
class Program {
public:
  virtual ~Program() = default;

  virtual const void *weightAddress(const artifact::Extent &weight) const = 0;

  /// Zero threads asks for the default.
  virtual std::unique_ptr<Queue> createQueue(unsigned threads) const = 0;
};

/// Thread-safe, and alive as long as the library.
class Device {
public:
  virtual ~Device() = default;

  virtual corbel_device_info info() const = 0;

  /// Why a variant for this device's driver cannot run here, if it cannot.
  virtual std::optional<std::string> obstacle(const artifact::ArtifactFile &file,
                                              const artifact::VariantT &variant) const = 0;

  /// Of the variants that can run, the one with the highest rank is the fastest.
  virtual int64_t rank(const artifact::VariantT &variant) const = 0;

  virtual std::unique_ptr<Program> load(const artifact::ArtifactFile &file,
                                        const artifact::VariantT &variant) const = 0;
};

/// The devices of this machine, best first.
std::span<const Device *const> devices();

} // namespace corbel::runtime
