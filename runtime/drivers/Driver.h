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

/// Device memory. If submitted work may still use it, it is destroyed by Queue::discard().
class Allocation {
public:
  virtual ~Allocation() = default;

  virtual Address at(uint64_t offset) const = 0;
  virtual uint64_t size() const = 0;

  /// Its start as the device's own API has it, or null if that has no pointers.
  virtual void *pointer() const { return nullptr; }

  /// The range is not empty and lies within the allocation. It is complete on return.
  virtual void write(uint64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(uint64_t offset, std::span<std::byte> bytes) const = 0;
  /// Like write(), with a part of equal size for each device of a group.
  virtual void writeParts(uint64_t offset, std::span<const std::byte> parts) {
    write(offset, parts);
  }
};

/// What a queue measures it adds to these, by the next wait().
struct QueueOptions {
  /// Zero asks for the default.
  unsigned threads = 0;
  /// The time of each step's commands. It may be empty.
  std::span<double> stepSeconds;
  /// The kernels' and the copies' time, and the launches. It may be null.
  corbel_timing *timing = nullptr;

  void countStep(uint32_t step, double seconds) const {
    if (!stepSeconds.empty())
      stepSeconds[step] += seconds;
    if (timing)
      timing->kernel_seconds += seconds;
  }
  void countCopy(double seconds) const {
    if (timing)
      timing->copy_seconds += seconds;
  }
  bool isTimed() const { return timing || !stepSeconds.empty(); }
};

class Queue {
public:
  virtual ~Queue() = default;

  /// The host threads that compute, counting the caller's.
  virtual unsigned threadCount() const = 0;

  /// Adds work, to follow all that came before; it may not start before wait() or flush(). Only
  /// the host memory of its transfers must last until then. A fault is returned once, by any of the
  /// three. A repeat allocates nothing.
  virtual std::optional<Fault> submit(const Work &work) = 0;

  /// Nothing is in flight when it returns or throws.
  virtual std::optional<Fault> wait() = 0;

  /// Starts all work. It waits only if the work involves the host's memory, or if it must.
  virtual std::optional<Fault> flush() { return wait(); }

  /// Destroys memory, which may be null, without harm to the work that has been submitted.
  virtual void discard(std::unique_ptr<Allocation> memory) { memory.reset(); }

  /// Later work goes to this stream of the device's own API. Throws if that has none.
  virtual void setStream(void *stream);
};

/// Thread-safe. It may refer to the artifact that it was loaded from.
class Program {
public:
  virtual ~Program() = default;

  virtual std::unique_ptr<Queue> createQueue(const QueueOptions &options) const = 0;

  /// Which form of the variant's code was loaded, where the driver has a choice, or else "".
  virtual const char *format() const { return ""; }
};

/// What the executor must keep to on a device.
struct DeviceLimits {
  /// Whether kernels can use host memory in place.
  bool sharesHostMemory = true;
  /// Whether a run can be left in flight, on the caller's stream or the queue's own.
  bool hasStreams = false;
  /// Buffers are packed into allocations of at most this size. A larger buffer gets its own.
  uint64_t blockBytes = UINT64_MAX;
  /// The largest size argument, grid, and buffer in bytes that a kernel takes.
  int64_t maxIndex = INT64_MAX;
  /// The most threads in all the workgroups of a launch.
  int64_t maxThreads = INT64_MAX;

  /// Whether each buffer of each run gets a new allocation of its exact size, for a memory checker.
  bool isolatesBuffers() const { return blockBytes == 0; }
};

/// The bound on DeviceLimits::blockBytes that CORBEL_ALLOCATION_LIMIT sets, if any.
uint64_t requestedAllocationLimit(const char *variable = "CORBEL_ALLOCATION_LIMIT");

/// Where nobody names a device, the first kind that can run the artifact does.
enum class DeviceKind : uint8_t { DiscreteGPU, IntegratedGPU, NativeCPU, Other, Simulated };

class Links;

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

  /// What to do when no variant can run.
  virtual std::string remedy(const artifact::ArtifactFile &file) const;

  /// Of the variants that can run, the one with the highest rank is the fastest.
  virtual int64_t rank(const artifact::VariantT &variant) const = 0;

  virtual std::unique_ptr<Program> load(const artifact::ArtifactFile &file,
                                        const artifact::VariantT &variant) const = 0;

  /// At least `bytes`, which is not zero, aligned to `bufferAlignment`.
  virtual std::unique_ptr<Allocation> allocate(uint64_t bytes) const = 0;

  /// The caller's memory, which stays the caller's. Throws if the device's API has no pointers.
  virtual std::unique_ptr<Allocation> wrap(void *pointer, uint64_t bytes) const;

  /// Joins a queue of each of some devices of this driver. Both lists outlive the result.
  virtual std::unique_ptr<Links> link(std::span<const Device *const> members,
                                      std::span<Queue *const> queues,
                                      const QueueOptions &options) const;
};

/// What a driver finds on this machine.
struct Discovery {
  std::vector<const Device *> devices;
  /// If there are none: why, and the way out.
  std::string problem;
  /// The vendor's library and its version, as far as they were found.
  std::string library, version;
  /// What else a user should know, such as a device that is left out.
  std::vector<std::string> notes;

  /// Has `fill` describe the machine; what it throws is the problem. The result is never destroyed,
  /// because at exit the vendor's library may have shut down already.
  static const Discovery &make(void (*fill)(Discovery &));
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
