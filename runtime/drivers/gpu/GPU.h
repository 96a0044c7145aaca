// A CUDA or HIP device: all that the two do alike, and the few things that each must supply.

#pragma once

#include "runtime/drivers/Driver.h"
#include "runtime/drivers/gpu/Library.h"

#include <mutex>

namespace corbel::runtime::gpu {

class GPU;

/// Destroys a handle on its device, from any thread. A failure is ignored: at exit, the vendor's
/// library may have shut down already.
struct Release {
  const GPU *gpu = nullptr;

  void operator()(Event event) const;
  void operator()(Graph graph) const;
  void operator()(GraphExec graph) const;
  void operator()(Module module) const;
  void operator()(Stream stream) const;
  void operator()(std::byte *pinned) const;
};

template <typename Handle> using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// A variant's code on a device.
struct Code {
  Owned<Module> module;
  /// For each kernel of the variant.
  std::vector<Function> functions;
  /// Which of the variant's images it is: "cubin", "PTX" or "hsaco".
  const char *format = "";
};

/// The `offset` of its addresses is the device's pointer. Their `base` tells allocations apart,
/// even those that come to lie at the same place, so that no graph outlasts the memory it names.
class GPU : public Device {
public:
  struct Properties {
    int ordinal;
    const char *driver;
    std::string description, target;
    uint64_t memoryBytes;
    uint32_t computeUnits;
    bool isIntegrated;
    /// Whether the library can capture launches.
    bool hasGraphs;
    /// Whether a launch asks for its kernel's shared memory, which is otherwise in the code.
    bool hasDynamicSharedMemory;
    /// In all the workgroups of a launch.
    int64_t maxThreads;
  };

  /// Makes the device the calling thread's, and then puts back what the thread had. Every call
  /// into the library needs one.
  class Scope {
  public:
    explicit Scope(const GPU &gpu) : gpu(gpu), previous(gpu.enter()) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { gpu.leave(previous); }

  private:
    const GPU &gpu;
    int previous;
  };

  GPU(const Library &library, Properties properties);

  corbel_device_info info() const final;
  DeviceKind kind() const final;
  DeviceLimits limits() const final;
  std::string remedy(const artifact::ArtifactFile &file) const override;
  std::unique_ptr<Program> load(const artifact::ArtifactFile &file,
                                const artifact::VariantT &variant) const final;
  std::unique_ptr<Allocation> allocate(uint64_t bytes) const final;
  std::unique_ptr<Allocation> wrap(void *pointer, uint64_t bytes) const final;

  std::unique_ptr<Links> link(std::span<const Device *const> members,
                              std::span<Queue *const> queues,
                              const QueueOptions &options) const final;

  // These need a Scope.
  template <typename Handle> Owned<Handle> own(Handle handle) const { return {handle, {this}}; }
  /// It does not wait for the default stream.
  Owned<Stream> createStream() const;
  virtual Code loadCode(const artifact::ArtifactFile &file,
                        const artifact::VariantT &variant) const = 0;

  const Library &library;
  const Properties properties;
  /// As in "cuda:0".
  const std::string name;

protected:
  /// Returns what leave() needs to undo it.
  virtual int enter() const = 0;
  virtual void leave(int previous) const noexcept = 0;

  /// Fills in the functions of a module that has just been loaded.
  Status findFunctions(Code &code, const artifact::VariantT &variant) const;

  /// For obstacle(): no feature is defined yet.
  static std::optional<std::string> unknownFeatures(const artifact::VariantT &variant);

private:
  class Memory;

  /// For the reads and writes that are no part of a run. It is made at first use, because that
  /// opens the device, which costs time and memory.
  Stream transferStream() const;

  mutable std::mutex opening;
  mutable Owned<Stream> transfers;
};

} // namespace corbel::runtime::gpu
