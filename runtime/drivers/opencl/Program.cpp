// A variant built for an OpenCL device, and the queues that run its plan.
// docs/artifact.md has the kernels' calling convention.

#include "runtime/drivers/opencl/Program.h"

#include "runtime/drivers/FaultWords.h"
#include "runtime/drivers/opencl/Build.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace corbel::runtime::opencl {
namespace {

using artifact::VariantT;

/// What every OpenCL 1.2 GPU allows.
constexpr uint32_t maxWorkgroupSize = 256;

/// A loop that reads nothing back would otherwise queue without limit, at a kilobyte or so each.
constexpr size_t maxPendingCommands = 4096;

using Kernels = std::vector<Owned<cl_kernel>>;

Kernels createKernels(cl_program program, const VariantT &variant) {
  Kernels kernels;
  for (const auto &kernel : variant.kernels) {
    cl_int status = CL_SUCCESS;
    kernels.emplace_back(library().clCreateKernel(program, kernel->symbol.c_str(), &status));
    if (status == CL_INVALID_KERNEL_NAME)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: its code lacks the kernel ",
                  quote(kernel->symbol));
    check(status, "create a kernel");
  }
  return kernels;
}

class OpenCLQueue final : public Queue {
public:
  OpenCLQueue(Context &context, cl_program program, const VariantT &variant,
              const QueueOptions &options)
      : variant(variant), queue(context.createQueue(/*profile=*/options.isTimed())),
        kernels(createKernels(program, variant)),
        faults(*variant.plans.front(), [&](uint64_t bytes) { return context.allocate(bytes); }),
        options(options) {}

  unsigned threadCount() const override { return 1; }

  std::optional<Fault> submit(const Work &work) override {
    for (const Transfer &transfer : work.uploads)
      upload(transfer);
    for (const Command &command : work.commands) {
      timed(command.step, [&](cl_event *event) {
        if (command.kind == Command::Kind::Launch)
          launch(command, event);
        else
          copy(command.buffers[0], command.buffers[1], command.count, event);
      });
      if (options.timing)
        ++options.timing->launches;
      if (++pendingCommands == maxPendingCommands)
        finish();
    }
    for (const Transfer &transfer : work.downloads)
      download(transfer);
    return std::nullopt;
  }

  std::optional<Fault> wait() override {
    return faults.collect([&](std::span<const Transfer> downloads) {
      try {
        submit({.downloads = downloads});
        finish();
      } catch (...) {
        library().clFinish(queue.get()); // What was enqueued still uses the caller's memory.
        throw;
      }
    });
  }

private:
  /// `enqueue` takes a place for its event, or null. A transfer has no step.
  template <typename Enqueue> void timed(std::optional<uint32_t> step, Enqueue enqueue) {
    cl_event event = nullptr;
    enqueue(options.isTimed() ? &event : nullptr);
    if (event)
      events.emplace_back(step, event);
  }

  void finish() {
    pendingCommands = 0;
    check(library().clFinish(queue.get()), "run the model");
    for (const auto &[step, event] : events) {
      auto nanoseconds = [&](cl_profiling_info key) {
        return query<cl_long>(library().clGetEventProfilingInfo, event.get(), key);
      };
      double seconds = 1e-9 * static_cast<double>(nanoseconds(CL_PROFILING_COMMAND_END) -
                                                  nanoseconds(CL_PROFILING_COMMAND_START));
      if (step)
        options.countStep(*step, seconds);
      else
        options.countCopy(seconds);
    }
    events.clear();
  }

  void launch(const Command &command, cl_event *event) {
    cl_kernel kernel = kernels[command.kernel].get();
    cl_uint position = 0;
    auto pass = [&](size_t size, const void *value) {
      check(library().clSetKernelArg(kernel, position++, size, value), "set a kernel's argument");
    };
    auto passAddress = [&](Address address) {
      cl_mem memory = memoryOf(address);
      pass(sizeof(cl_mem), static_cast<const void *>(&memory));
      pass(sizeof(cl_ulong), &address.offset);
    };
    std::ranges::for_each(command.buffers, passAddress);
    for (int64_t size : command.sizes) {
      auto narrow = static_cast<cl_int>(size);
      pass(sizeof(narrow), &narrow);
    }
    passAddress(faults.wordFor(command.step));

    size_t local = variant.kernels[command.kernel]->workgroupSize;
    size_t global = local * command.count;
    check(library().clEnqueueNDRangeKernel(queue.get(), kernel, 1, nullptr, &global, &local, 0,
                                           nullptr, event),
          "launch a kernel");
  }

  void copy(Address source, Address destination, size_t bytes, cl_event *event) {
    if (source != destination)
      check(library().clEnqueueCopyBuffer(queue.get(), memoryOf(source), memoryOf(destination),
                                          source.offset, destination.offset, bytes, 0, nullptr,
                                          event),
            "copy on the device");
  }

  void upload(const Transfer &transfer) {
    const auto &[host, device] = transfer;
    timed(std::nullopt, [&](cl_event *event) {
      check(library().clEnqueueWriteBuffer(queue.get(), memoryOf(device), CL_FALSE, device.offset,
                                           host.size(), host.data(), 0, nullptr, event),
            "copy to the device");
    });
  }

  void download(const Transfer &transfer) {
    const auto &[host, device] = transfer;
    timed(std::nullopt, [&](cl_event *event) {
      check(library().clEnqueueReadBuffer(queue.get(), memoryOf(device), CL_FALSE, device.offset,
                                          host.size(), host.data(), 0, nullptr, event),
            "copy from the device");
    });
  }

  const VariantT &variant;
  Owned<cl_command_queue> queue;
  /// A kernel object holds its arguments, so queues cannot share one.
  Kernels kernels;

  FaultWords faults;
  size_t pendingCommands = 0;

  QueueOptions options;
  /// When timing, those of the pending commands and transfers.
  std::vector<std::pair<std::optional<uint32_t>, Owned<cl_event>>> events;
};

class OpenCLProgram final : public Program {
public:
  OpenCLProgram(Context &context, std::span<const std::byte> code, const VariantT &variant)
      : context(context), variant(variant) {
    if (variant.kernels.empty())
      return;
    program = buildProgram(context, {reinterpret_cast<const char *>(code.data()), code.size()});
    Kernels kernels = createKernels(program.get(), variant);
    for (size_t index = 0; index < kernels.size(); ++index)
      checkResources(kernels[index].get(), *variant.kernels[index]);
    for (const auto &step : variant.plans.front()->steps)
      if (const artifact::LaunchT *launch = step->action.AsLaunch())
        checkArguments(kernels[launch->kernel].get(), *launch);
  }

  std::unique_ptr<Queue> createQueue(const QueueOptions &options) const override {
    return std::make_unique<OpenCLQueue>(context, program.get(), variant, options);
  }

private:
  void checkResources(cl_kernel built, const artifact::KernelT &kernel) const {
    if (kernel.workgroupSize == 0 || kernel.workgroupSize > maxWorkgroupSize)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: kernel ", quote(kernel.symbol),
                  " has a workgroup size of ", kernel.workgroupSize, ", not 1 to ",
                  maxWorkgroupSize);
    auto require = [&](uint64_t needed, uint64_t allowed, const char *what) {
      if (needed > allowed)
        throw Error(CORBEL_ERROR_DEVICE, "kernel ", quote(kernel.symbol), " needs ", needed, what,
                    ", and ", context.name, " allows it ", allowed,
                    "; use another of `corbel devices`");
    };
    auto get = library().clGetKernelWorkGroupInfo;
    require(kernel.workgroupSize,
            query<size_t>(get, built, context.device, CL_KERNEL_WORK_GROUP_SIZE),
            " items in a workgroup");
    require(query<cl_ulong>(get, built, context.device, CL_KERNEL_LOCAL_MEM_SIZE),
            context.property<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE), " bytes of local memory");
  }

  void checkArguments(cl_kernel built, const artifact::LaunchT &launch) const {
    auto taken = query<cl_uint>(library().clGetKernelInfo, built, CL_KERNEL_NUM_ARGS);
    // Each buffer, and the fault word, is a base and an offset.
    if (size_t given = 2 * (launch.buffers.size() + 1) + launch.sizes.size(); given != taken)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: kernel ",
                  quote(variant.kernels[launch.kernel]->symbol), " takes ", taken,
                  " arguments, and a launch passes ", given);
  }

  Context &context;
  const VariantT &variant;
  /// Null if there are no kernels.
  Owned<cl_program> program;
};

} // namespace

std::unique_ptr<Program> loadProgram(Context &context, const artifact::ArtifactFile &file,
                                     const VariantT &variant) {
  return std::make_unique<OpenCLProgram>(context, file.code(variant), variant);
}

} // namespace corbel::runtime::opencl
