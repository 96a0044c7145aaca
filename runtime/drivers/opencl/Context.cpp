// An OpenCL device in use: its context and its memory, which all models on it share.

#include "runtime/drivers/opencl/Context.h"

#include "runtime/support/Error.h"

namespace corbel::runtime::opencl {

class Context::Buffer final : public Allocation {
public:
  Buffer(Context &context, uint64_t bytes)
      : context(context), bytes(bytes),
        memory(create("allocate " + formatBytes(bytes), library().clCreateBuffer, context.get(),
                      CL_MEM_READ_WRITE, bytes, nullptr)) {
    context.allocatedBytes += bytes;
  }
  ~Buffer() override { context.allocatedBytes -= bytes; }

  Address at(uint64_t offset) const override { return {memory.get(), offset}; }
  uint64_t size() const override { return bytes; }

  void write(uint64_t offset, std::span<const std::byte> source) override {
    check(library().clEnqueueWriteBuffer(context.transfers.get(), memory.get(), CL_TRUE, offset,
                                         source.size(), source.data(), 0, nullptr, nullptr),
          "copy to the device");
    // A blocking write may return once it has the bytes, before other queues can see them.
    check(library().clFinish(context.transfers.get()), "copy to the device");
  }

  void read(uint64_t offset, std::span<std::byte> target) const override {
    check(library().clEnqueueReadBuffer(context.transfers.get(), memory.get(), CL_TRUE, offset,
                                        target.size(), target.data(), 0, nullptr, nullptr),
          "copy from the device");
  }

private:
  Context &context;
  uint64_t bytes;
  Owned<cl_mem> memory;
};

Context::Context(cl_device_id device, std::string deviceName)
    : device(device), name(std::move(deviceName)) {
  std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, property<cl_context_properties>(CL_DEVICE_PLATFORM), 0};
  context = create("open " + name, library().clCreateContext, properties.data(), 1, &device,
                   nullptr, nullptr);
  transfers = createQueue(/*profile=*/false);
}

Owned<cl_command_queue> Context::createQueue(bool profile) const {
  return create("create a queue", library().clCreateCommandQueue, get(), device,
                profile ? CL_QUEUE_PROFILING_ENABLE : 0);
}

std::unique_ptr<Allocation> Context::allocate(uint64_t bytes) {
  auto failure = [&](const std::string &cause) {
    return Error(CORBEL_ERROR_RESOURCES, "out of device memory: ", formatBytes(bytes),
                 " are needed, and ", name, cause,
                 "; use smaller inputs, or a larger one of `corbel devices`");
  };
  if (auto limit = property<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE); bytes > limit)
    throw failure(concat(" allows ", formatBytes(limit), " in one piece"));
  // Drivers grant more than there is, and fail or thrash when it is used.
  if (auto total = property<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE); allocatedBytes + bytes > total)
    throw failure(concat(" has ", formatBytes(total), ", of which this process holds ",
                         formatBytes(allocatedBytes)));
  return std::make_unique<Buffer>(*this, bytes);
}

} // namespace corbel::runtime::opencl
