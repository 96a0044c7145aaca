// The driver that runs native code on the host's own processor.

#include "runtime/drivers/cpu/CPUDriver.h"

#include "runtime/drivers/cpu/Features.h"
#include "runtime/drivers/cpu/ThreadPool.h"
#include "runtime/platform/Resources.h"
#include "runtime/platform/SharedObject.h"
#include "runtime/support/Error.h"
#include "runtime/support/Stopwatch.h"

#include <algorithm>
#include <cstring>

namespace corbel::runtime {
namespace {

using artifact::ArtifactFile;
using artifact::VariantT;

class HostAllocation final : public Allocation {
public:
  explicit HostAllocation(uint64_t bytes)
      : mapping(platform::Mapping::allocate(bytes)), range(mapping.bytes()) {}
  explicit HostAllocation(std::span<std::byte> borrowed) : range(borrowed) {}

  Address at(uint64_t offset) const override { return {range.data(), offset}; }
  uint64_t size() const override { return range.size(); }
  void *pointer() const override { return range.data(); }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    std::memcpy(&range[offset], bytes.data(), bytes.size());
  }
  void read(uint64_t offset, std::span<std::byte> bytes) const override {
    std::memcpy(bytes.data(), &range[offset], bytes.size());
  }

private:
  platform::Mapping mapping;
  std::span<std::byte> range;
};

class CPUQueue final : public Queue {
public:
  CPUQueue(std::span<CorbelKernel *const> kernels, uint64_t scratchBytes,
           const QueueOptions &options)
      : pool(options.threads ? options.threads : platform::availableCPUs(), scratchBytes),
        kernels(kernels), options(options) {}

  unsigned threadCount() const override { return pool.threadCount(); }

  std::optional<Fault> submit(const Work &work) override {
    for (const auto &[host, device] : work.uploads)
      std::memcpy(device.onHost(), host.data(), host.size());
    for (const Command &command : work.commands) {
      int32_t code = 0;
      double seconds = 0;
      timed(options.isTimed() ? &seconds : nullptr, [&] { code = perform(command); });
      if (code != 0)
        return Fault{command.step, code};
      options.countStep(command.step, seconds);
      if (options.timing)
        ++options.timing->launches;
    }
    for (const auto &[host, device] : work.downloads)
      std::memcpy(host.data(), device.onHost(), host.size());
    return std::nullopt;
  }

  std::optional<Fault> wait() override { return std::nullopt; }

private:
  /// Returns the fault code.
  int32_t perform(const Command &command) {
    pointers.clear();
    for (Address address : command.buffers)
      pointers.push_back(address.onHost());
    int32_t fault = 0;
    CorbelKernelArguments arguments = {pointers.data(), command.sizes.data(), &fault};
    if (command.kind == Command::Kind::Copy)
      std::memmove(pointers[1], pointers[0], command.count);
    else if (command.isSmall)
      pool.runAlone(kernels[command.kernel], arguments, command.count);
    else
      pool.run(kernels[command.kernel], arguments, command.count);
    return fault;
  }

  ThreadPool pool;
  std::span<CorbelKernel *const> kernels;
  QueueOptions options;
  /// The buffers of the current command.
  std::vector<void *> pointers;
};

class CPUProgram final : public Program {
public:
  CPUProgram(const ArtifactFile &file, const VariantT &variant) : code(file.code(variant)) {
    for (const auto &kernel : variant.kernels) {
      void *address = code.find(kernel->symbol);
      if (!address)
        throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: its code lacks the kernel ",
                    quote(kernel->symbol));
      kernels.push_back(reinterpret_cast<CorbelKernel *>(address));
      scratchBytes = std::max(scratchBytes, kernel->scratchBytes);
    }
  }

  std::unique_ptr<Queue> createQueue(const QueueOptions &options) const override {
    return std::make_unique<CPUQueue>(kernels, scratchBytes, options);
  }

private:
  platform::SharedObject code;
  std::vector<CorbelKernel *> kernels;
  uint64_t scratchBytes = 0;
};

class CPUDevice final : public Device {
public:
  corbel_device_info info() const override {
    return {.struct_size = sizeof(corbel_device_info),
            .name = "cpu",
            .driver = "cpu",
            .description = description.c_str(),
            .target = bestTarget(),
            .memory_bytes = platform::memoryLimit(),
            .compute_units = platform::availableCPUs()};
  }

  DeviceKind kind() const override { return DeviceKind::NativeCPU; }
  /// A test that limits allocations wants every buffer in one of those, weights and inputs too.
  DeviceLimits limits() const override {
    uint64_t blockBytes = requestedAllocationLimit();
    return {.sharesHostMemory = blockBytes == UINT64_MAX, .blockBytes = blockBytes};
  }

  std::optional<std::string> obstacle(const ArtifactFile &file,
                                      const VariantT &variant) const override {
    if (!platform::SharedObject::isNative(file.code(variant)))
      return "is for another processor architecture";
    std::vector<std::string> missing = variant.features;
    std::erase_if(missing, hasFeature);
    if (missing.empty())
      return std::nullopt;
    return concat("needs instructions that this CPU lacks (", join(missing, printable), ")");
  }

  /// The level decides, as it sets the vector width. Extensions break a tie.
  int64_t rank(const VariantT &variant) const override {
    constexpr unsigned highestLevel = 4;
    int64_t level = 0;
    int64_t extensions = 0;
    for (const std::string &feature : variant.features) {
      if (featureLevel(feature) > highestLevel)
        ++extensions;
      else
        level = std::max<int64_t>(level, featureLevel(feature));
    }
    return level << 32 | extensions;
  }

  std::unique_ptr<Program> load(const ArtifactFile &file, const VariantT &variant) const override {
    return std::make_unique<CPUProgram>(file, variant);
  }

  std::unique_ptr<Allocation> allocate(uint64_t bytes) const override {
    return std::make_unique<HostAllocation>(bytes);
  }

  std::unique_ptr<Allocation> wrap(void *pointer, uint64_t bytes) const override {
    return std::make_unique<HostAllocation>(std::span(static_cast<std::byte *>(pointer), bytes));
  }

private:
  std::string description = processorName();
};

} // namespace

const Discovery &discoverCPU() {
  static const CPUDevice device;
  static const Discovery discovery = {.devices = {&device}};
  return discovery;
}

} // namespace corbel::runtime
