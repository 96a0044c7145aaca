// A CUDA or HIP device: its description, its memory, and the programs on it.

#include "runtime/drivers/gpu/GPU.h"

#include "runtime/drivers/gpu/Queue.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <atomic>

namespace corbel::runtime::gpu {

using artifact::ArtifactFile;
using artifact::VariantT;

/// Of both vendors, on every chip.
static constexpr uint32_t maxWorkgroupSize = 1024;

//===--- Handles --------------------------------------------------------------------------===//

template <typename Handle, typename Parameter>
static void release(const GPU &gpu, Status (*destroy)(Parameter), Handle handle) noexcept try {
  GPU::Scope scope(gpu);
  destroy(handle);
} catch (const std::exception &) { // NOLINT(bugprone-empty-catch): the device is gone, and it too.
}

void Release::operator()(Event event) const { release(*gpu, gpu->library.destroyEvent, event); }
void Release::operator()(Graph graph) const { release(*gpu, gpu->library.destroyGraph, graph); }
void Release::operator()(GraphExec graph) const {
  release(*gpu, gpu->library.destroyGraphExec, graph);
}
void Release::operator()(Module module) const { release(*gpu, gpu->library.unloadModule, module); }
void Release::operator()(Stream stream) const { release(*gpu, gpu->library.destroyStream, stream); }
void Release::operator()(std::byte *pinned) const {
  release(*gpu, gpu->library.freePinned, pinned);
}

Owned<Stream> GPU::createStream() const {
  Stream stream = nullptr;
  library.check(library.createStream(&stream, StreamFlags::NonBlocking), "create a stream");
  return own(stream);
}

Stream GPU::transferStream() const {
  std::scoped_lock lock(opening);
  if (!transfers)
    transfers = createStream();
  return transfers.get();
}

//===--- Memory ---------------------------------------------------------------------------===//

class GPU::Memory final : public Allocation {
public:
  /// Corbel's own memory has an odd identity, and the caller's an even one.
  Memory(const GPU &gpu, DevicePointer start, uint64_t bytes, uintptr_t identity)
      : gpu(gpu), start(start), bytes(bytes), identity(identity) {}
  ~Memory() override {
    if (identity % 2 != 0)
      release(gpu, gpu.library.free, start);
  }

  // NOLINTBEGIN(performance-no-int-to-ptr): the host never follows these.
  Address at(uint64_t offset) const override {
    return {reinterpret_cast<void *>(identity), start + offset};
  }
  void *pointer() const override { return reinterpret_cast<void *>(start); }
  // NOLINTEND(performance-no-int-to-ptr)
  uint64_t size() const override { return bytes; }

  void write(uint64_t offset, std::span<const std::byte> source) override {
    transfer("copy to the device", gpu.library.upload, start + offset, source.data(),
             source.size());
  }
  void read(uint64_t offset, std::span<std::byte> target) const override {
    transfer("copy from the device", gpu.library.download, target.data(), start + offset,
             target.size());
  }

private:
  /// The calls without a stream would wait for the caller's default stream, and may return before
  /// an upload has arrived.
  void transfer(const char *action, auto function, auto... arguments) const {
    Scope scope(gpu);
    Stream stream = gpu.transferStream();
    gpu.library.check(function(arguments..., stream), action);
    gpu.library.check(gpu.library.synchronize(stream), action);
  }

  const GPU &gpu;
  DevicePointer start;
  uint64_t bytes;
  uintptr_t identity;
};

std::unique_ptr<Allocation> GPU::allocate(uint64_t bytes) const {
  static std::atomic<uintptr_t> allocations = 0;
  Scope scope(*this);
  DevicePointer start = 0;
  Status status = library.allocate(&start, bytes);
  if (size_t free = 0, total = 0;
      status == Status::OutOfMemory && library.getMemoryInfo(&free, &total) == Status::Success)
    throw Error(CORBEL_ERROR_RESOURCES, "out of device memory: ", formatBytes(bytes),
                " are needed, and ", name, " has ", formatBytes(free), " free of ",
                formatBytes(total),
                "; close other programs on it, use smaller inputs, compile with --precision fp16, "
                "or pass --device for a larger one of `corbel devices`");
  library.check(status, "allocate memory");
  return std::make_unique<Memory>(*this, start, bytes, 2 * allocations++ + 1);
}

std::unique_ptr<Allocation> GPU::wrap(void *pointer, uint64_t bytes) const {
  Scope scope(*this);
  auto start = reinterpret_cast<DevicePointer>(pointer);
  // Only the ends are checked: a range of virtual memory may be mapped in many pieces.
  for (DevicePointer end : {start, start + bytes - 1}) {
    int ordinal = -1;
    if (library.describePointer(&ordinal, PointerAttribute::DeviceOrdinal, end) !=
            Status::Success ||
        ordinal < 0)
      throw Error(CORBEL_ERROR_ARGUMENT, "the ", end == start ? "first" : "last", " of the ", bytes,
                  " bytes at `pointer` is not in memory that ", library.name, " has allocated");
    if (ordinal != properties.ordinal)
      throw Error(CORBEL_ERROR_ARGUMENT, "`pointer` is on ", properties.driver, ":", ordinal,
                  ", and the model is on ", name);
  }
  uint64_t id = 0; // HIP writes only the low half.
  library.check(library.describePointer(&id, PointerAttribute::BufferId, start),
                "identify the memory");
  return std::make_unique<Memory>(*this, start, bytes, 2 * id);
}

//===--- Programs -------------------------------------------------------------------------===//

namespace {

class GPUProgram final : public Program {
public:
  GPUProgram(const GPU &gpu, const VariantT &variant, Code code)
      : gpu(gpu), variant(variant), code(std::move(code)) {}

  const char *format() const override { return code.format; }

  std::unique_ptr<Queue> createQueue(const QueueOptions &options) const override {
    return gpu::createQueue(gpu, variant, code.functions, options);
  }

private:
  const GPU &gpu;
  const VariantT &variant;
  Code code;
};

} // namespace

std::unique_ptr<Program> GPU::load(const ArtifactFile &file, const VariantT &variant) const {
  for (const auto &kernel : variant.kernels)
    if (kernel->workgroupSize == 0 || kernel->workgroupSize > maxWorkgroupSize)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: kernel ", quote(kernel->symbol),
                  " has a workgroup size of ", kernel->workgroupSize, ", not 1 to ",
                  maxWorkgroupSize);
  Scope scope(*this);
  return std::make_unique<GPUProgram>(*this, variant,
                                      variant.kernels.empty() ? Code() : loadCode(file, variant));
}

Status GPU::findFunctions(Code &code, const VariantT &variant) const {
  for (const auto &kernel : variant.kernels) {
    Status status = library.getFunction(&code.functions.emplace_back(), code.module.get(),
                                        kernel->symbol.c_str());
    if (status == Status::NotFound)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: its code lacks the kernel ",
                  quote(kernel->symbol));
    if (status != Status::Success)
      return status;
  }
  return Status::Success;
}

std::optional<std::string> GPU::unknownFeatures(const VariantT &variant) {
  if (variant.features.empty())
    return std::nullopt;
  return concat("needs a newer Corbel, which knows ", join(variant.features, quote));
}

//===--- Description ----------------------------------------------------------------------===//

GPU::GPU(const Library &library, Properties given)
    : library(library), properties(std::move(given)),
      name(concat(properties.driver, ":", properties.ordinal)) {}

corbel_device_info GPU::info() const {
  return {.struct_size = sizeof(corbel_device_info),
          .name = name.c_str(),
          .driver = properties.driver,
          .description = properties.description.c_str(),
          .target = properties.target.c_str(),
          .memory_bytes = properties.memoryBytes,
          .compute_units = properties.computeUnits};
}

DeviceKind GPU::kind() const {
  return properties.isIntegrated ? DeviceKind::IntegratedGPU : DeviceKind::DiscreteGPU;
}

DeviceLimits GPU::limits() const {
  return {.sharesHostMemory = false,
          .hasStreams = true,
          .blockBytes = requestedAllocationLimit(),
          .maxIndex = INT32_MAX,
          .maxThreads = properties.maxThreads};
}

std::string GPU::remedy(const ArtifactFile &file) const {
  bool hasOwnVariant = std::ranges::any_of(file.table().variants, [&](const auto &variant) {
    return variant->target == properties.target;
  });
  return hasOwnVariant ? "update that, or use another of `corbel devices`" : Device::remedy(file);
}

} // namespace corbel::runtime::gpu
