// What the executor asks of a kind of hardware.
//
// A Driver finds Devices. A Device owns memory, and loads a variant as a Program, which a model
// shares between its sessions. Each session has a Queue, which runs commands.

#pragma once

#include "runtime/artifact/ArtifactFile.h"
#include "runtime/include/corbel.h"

#include <memory>
#include <optional>
#include <span>

namespace corbel::runtime {

/// A place in a device's memory. `base` is a host pointer if the device shares the host's memory,
/// and otherwise means something only to the driver.
struct Address {
  void *base = nullptr;
  uint64_t offset = 0;

  std::byte *onHost() const { return static_cast<std::byte *>(base) + offset; }
  bool operator==(const Address &) const = default;
};

/// A step of a plan, with its shapes and addresses filled in.
struct Command {
  enum class Kind : uint8_t { Launch, Copy };

  Kind kind;
  /// Whether sharing it out among threads would cost more than it saves.
  bool isSmall;
  /// The step of the plan that its fault and its time count for.
  uint32_t step;
  /// An index into the variant's kernels.
  uint32_t kernel;
  /// A copy has its source, then its destination.
  std::span<const Address> buffers;
  std::span<const int64_t> sizes;
  /// The work items of a launch, or the bytes of a copy. It is not zero.
  int64_t count;
  /// For each buffer, the bytes from its address on that the command may use.
  std::span<const uint64_t> bufferBytes;
};

/// A copy between the host and a device. It is never empty.
struct Transfer {
  std::span<std::byte> host;
  Address device;
};

/// A part of a run, in order.
struct Work {
  std::span<const Transfer> uploads;
  std::span<const Command> commands;
  std::span<const Transfer> downloads;
};

struct Fault {
  size_t step;
  /// What the kernel reported.
  int32_t code;
};

/// Device memory, aligned to `bufferAlignment`. It may be destroyed while submitted work uses it.
class Allocation {
public:
  virtual ~Allocation() = default;

  virtual Address at(uint64_t offset) const = 0;
  virtual uint64_t size() const = 0;

  /// The range is not empty and lies within the allocation. It is complete on return.
  virtual void write(uint64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(uint64_t offset, std::span<std::byte> bytes) const = 0;
};

class Queue {
public:
  virtual ~Queue() = default;

  /// The host threads that compute, counting the caller's.
  virtual unsigned threadCount() const = 0;

  /// Starts work, to follow all that came before. Only the host memory of its transfers must last
  /// until wait(). A fault is returned once, here or there. A repeat allocates nothing.
  virtual std::optional<Fault> submit(const Work &work) = 0;

  /// Nothing is in flight when it returns or throws.
  virtual std::optional<Fault> wait() = 0;
};

/// Thread-safe. It may refer to the artifact that it was loaded from.
class Program {
public:
  virtual ~Program() = default;

  /// Zero threads asks for the default. Unless `seconds` is empty, the queue adds each command's
  /// time to its step's element, by the next wait().
  virtual std::unique_ptr<Queue> createQueue(unsigned threads, std::span<double> seconds) const = 0;
};

/// What the executor must keep to on a device.
struct DeviceLimits {
  /// Whether kernels can use host memory in place.
  bool sharesHostMemory = true;
  /// Buffers are packed into allocations of at most this size. A larger buffer gets its own.
  uint64_t blockBytes = UINT64_MAX;
  /// The largest size argument, grid, and buffer in bytes that a kernel takes.
  int64_t maxIndex = INT64_MAX;

  /// Whether each buffer of each run gets a new allocation of its exact size, for a memory checker.
  bool isolatesBuffers() const { return blockBytes == 0; }
};

/// Where nobody names a device, the first kind that can run the artifact does.
enum class DeviceKind : uint8_t { DiscreteGPU, IntegratedGPU, NativeCPU, Other, Simulated };

/// Thread-safe, and alive as long as the library.
class Device {
public:
  virtual ~Device() = default;

  virtual corbel_device_info info() const = 0;
  virtual DeviceKind kind() const = 0;
  virtual DeviceLimits limits() const = 0;

  /// Why a variant for this device's driver cannot run here, if it cannot.
  virtual std::optional<std::string> obstacle(const artifact::ArtifactFile &file,
                                              const artifact::VariantT &variant) const = 0;

  /// Of the variants that can run, the one with the highest rank is the fastest.
  virtual int64_t rank(const artifact::VariantT &variant) const = 0;

  virtual std::unique_ptr<Program> load(const artifact::ArtifactFile &file,
                                        const artifact::VariantT &variant) const = 0;

  /// At least `bytes`, which is not zero.
  virtual std::unique_ptr<Allocation> allocate(uint64_t bytes) const = 0;
};

/// What a driver finds on this machine.
struct Discovery {
  std::vector<const Device *> devices;
  /// If there are none: why, and the way out.
  std::string problem;
};

struct Driver {
  const char *name;
  /// The first call opens the vendor's library, so call it only for a driver that is wanted.
  const Discovery &(*discover)();
};

std::span<const Driver> drivers();

/// The devices of these drivers, best first.
std::vector<const Device *> devices(std::span<const Driver> from = drivers());

} // namespace corbel::runtime
