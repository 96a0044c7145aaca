// Hands the executor's commands to a simulated chip. The host's memory stands for DRAM and shared
// SRAM, and each access is held to its own buffer.

#include "runtime/drivers/npu/NPUDriver.h"

#include "runtime/drivers/cpu/CPUDriver.h"
#include "runtime/drivers/cpu/KernelABI.h"
#include "runtime/drivers/npu/ChipLinks.h"
#include "runtime/drivers/npu/Placement.h"
#include "runtime/platform/SharedObject.h"

#include <cstring>

namespace corbel::npu {
namespace {

using artifact::ArtifactFile;
using artifact::VariantT;
using runtime::Error;
using runtime::Fault;

class NPUProgram final : public runtime::Program {
public:
  NPUProgram(const ArtifactFile &file, const VariantT &variant)
      : plan(*variant.plans.front()), module(checked(moduleOf(file, variant), variant)),
        machine(decodeMachine(module.machine)),
        placer(machine, module, *file.table().entryPoints.front(), variant),
        hostKernels(module.kernels.size()) {
    if (auto image = std::as_bytes(std::span(module.hostCode)); !image.empty()) {
      if (!platform::SharedObject::isNative(image))
        throw Error(CORBEL_ERROR_DEVICE,
                    "the kernels that the NPU leaves to its host are for "
                    "another processor architecture; compile the model on this machine");
      hostCode.emplace(image);
    }
    for (size_t index = 0; index < module.kernels.size(); ++index) {
      if (!module.kernels[index].runsOnHost)
        continue;
      void *address = hostCode ? hostCode->find(module.kernels[index].symbol) : nullptr;
      if (!address)
        throw damaged();
      hostKernels[index] = reinterpret_cast<CorbelKernel *>(address);
      scratchBytes = std::max(scratchBytes, variant.kernels[index]->scratchBytes);
    }
  }

  std::unique_ptr<runtime::Queue> createQueue(const runtime::QueueOptions &options) const override;

  const artifact::PlanT &plan;
  Module module;
  Machine machine;
  Placer placer;
  std::optional<platform::SharedObject> hostCode;
  /// For each kernel; null unless it runs on the host.
  std::vector<CorbelKernel *> hostKernels;
  uint64_t scratchBytes = 0;

private:
  static Error damaged() {
    return Error(CORBEL_ERROR_ARTIFACT,
                 "the artifact is damaged: its NPU code does not go with its plan");
  }

  static Module checked(Module module, const VariantT &variant) {
    if (module.kernels.size() != variant.kernels.size())
      throw damaged();
    for (const auto &step : variant.plans.front()->steps)
      if (const artifact::LaunchT *launch = step->action.AsLaunch()) {
        const Kernel &kernel = module.kernels[launch->kernel];
        if (!kernel.runsOnHost &&
            (kernel.buffers != launch->buffers.size() || kernel.sizes != launch->sizes.size()))
          throw damaged();
      }
    return module;
  }
};

class NPUQueue final : public SimulatedQueue {
public:
  NPUQueue(const NPUProgram &program, const runtime::QueueOptions &options)
      : program(program), options(options), chip(program.machine),
        scratch(platform::Mapping::allocate(program.scratchBytes)) {
    record.steps.resize(program.plan.steps.size());
  }

  unsigned threadCount() const override { return 1; }
  const Machine &machine() const override { return program.machine; }
  Recording &recording() override { return record; }

  std::optional<Fault> submit(const runtime::Work &work) override {
    for (const auto &[host, device] : work.uploads)
      std::memcpy(device.onHost(), host.data(), host.size());
    if (!work.commands.empty())
      if (std::optional<Fault> fault = run(work.commands))
        return fault;
    for (const auto &[host, device] : work.downloads)
      std::memcpy(host.data(), device.onHost(), host.size());
    return std::nullopt;
  }

  std::optional<Fault> wait() override { return std::nullopt; }

private:
  std::optional<Fault> run(std::span<const runtime::Command> commands) {
    auto [jobs, stagingBytes] = program.placer.place(commands);
    chip.begin(jobs, stagingBytes, record);
    for (const Job &job : jobs) {
      Cycles start = record.cycles;
      auto code = static_cast<int32_t>(chip.runNext());
      if (job.kernel && job.kernel->runsOnHost && record.hasValues)
        code = runOnHost(job);
      if (code != 0)
        return Fault{job.step, code};
      options.countStep(job.step, (record.cycles - start) / program.machine.clockHertz);
      if (record.countsUsedBytes)
        countUsedBytes(job);
    }
    return std::nullopt;
  }

  int32_t runOnHost(const Job &job) const {
    std::vector<void *> pointers;
    pointers.reserve(job.buffers.size());
    for (const FarBuffer &buffer : job.buffers)
      pointers.push_back(buffer.bytes.data());
    int32_t fault = 0;
    CorbelKernelArguments arguments = {pointers.data(), job.sizes.data(), &fault};
    program.hostKernels[job.kernel - program.module.kernels.data()](&arguments, 0, job.grid,
                                                                    scratch.bytes().data());
    return fault;
  }

  void countUsedBytes(const Job &job) {
    for (size_t index = 0; index < job.buffers.size(); ++index) {
      uint32_t buffer = program.placer.buffersOf(job.step)[index];
      if (program.plan.buffers[buffer]->kind == artifact::BufferKind::Temporary)
        continue;
      std::span bytes = job.buffers[index].bytes;
      int64_t &used = record.usedBytes[bytes.data()];
      used = std::max(used, std::min(used + chip.usedBytes()[index], std::ssize(bytes)));
    }
  }

  const NPUProgram &program;
  runtime::QueueOptions options;
  Chip chip;
  Recording record;
  platform::Mapping scratch;
};

std::unique_ptr<runtime::Queue>
NPUProgram::createQueue(const runtime::QueueOptions &options) const {
  return std::make_unique<NPUQueue>(*this, options);
}

class NPUDevice final : public runtime::Device {
public:
  corbel_device_info info() const override {
    return {.struct_size = sizeof(corbel_device_info),
            .name = driverName,
            .driver = driverName,
            .description = description.c_str(),
            .target = "npu",
            .memory_bytes = static_cast<uint64_t>(preset.chips.count * preset.dram.bytes),
            .compute_units = static_cast<uint32_t>(preset.chips.count * preset.tiles.count())};
  }

  runtime::DeviceKind kind() const override { return runtime::DeviceKind::Simulated; }
  runtime::DeviceLimits limits() const override { return {}; }

  std::optional<std::string> obstacle(const ArtifactFile &,
                                      const VariantT &variant) const override {
    if (variant.features.empty())
      return std::nullopt;
    return "needs features that this simulator lacks (" +
           runtime::join(variant.features, runtime::printable) + ")";
  }

  /// Of several machines, the first is simulated.
  int64_t rank(const VariantT &) const override { return 0; }

  std::unique_ptr<runtime::Program> load(const ArtifactFile &file,
                                         const VariantT &variant) const override {
    return std::make_unique<NPUProgram>(file, variant);
  }

  std::unique_ptr<runtime::Allocation> allocate(uint64_t bytes) const override {
    return runtime::discoverCPU().devices.front()->allocate(bytes);
  }

  std::unique_ptr<runtime::Links> link(std::span<const Device *const>,
                                       std::span<runtime::Queue *const> queues,
                                       const runtime::QueueOptions &options) const override {
    return std::make_unique<ChipLinks>(queues, options);
  }

private:
  const Machine &preset = presets().front();
  std::string description = "a simulated NPU, by default " + summarize(preset);
};

} // namespace

Module moduleOf(const ArtifactFile &file, const VariantT &variant) {
  std::span code = file.code(variant);
  return decodeModule({reinterpret_cast<const char *>(code.data()), code.size()});
}

const runtime::Discovery &discoverSimulator() {
  static const NPUDevice device;
  static const runtime::Discovery discovery = {.devices = {&device}};
  return discovery;
}

} // namespace corbel::npu
