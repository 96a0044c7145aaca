// Finds NVIDIA's GPUs, says what each can run, and loads code on them.

#include "runtime/drivers/cuda/CUDADriver.h"

#include "runtime/drivers/cuda/Library.h"
#include "runtime/drivers/cuda/Versions.h"
#include "runtime/drivers/gpu/GPU.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cstdlib>

namespace corbel::runtime::cuda {
namespace {

using artifact::ArtifactFile;
using artifact::VariantT;

/// What a kernel may have without opting in.
constexpr uint64_t defaultSharedBytes = 48 << 10;

std::string_view ptxOf(const ArtifactFile &file, const VariantT &variant) {
  std::span<const std::byte> code = file.code(variant);
  return {reinterpret_cast<const char *>(code.data()), code.size()};
}

/// What the driver says of a device, before it is opened.
struct Chip {
  Chip(const Library &library, int ordinal) : ordinal(ordinal) {
    constexpr std::string_view action = "describe a device";
    library.check(library.getDevice(&handle, ordinal), action);
    auto attribute = [&](Attribute key) {
      int value = 0;
      library.check(library.getAttribute(&value, key, handle), action);
      return value;
    };
    number = 10 * attribute(Attribute::Major) + attribute(Attribute::Minor);
    multiprocessors = attribute(Attribute::Multiprocessors);
    maxSharedBytes = attribute(Attribute::MaxSharedBytes);
    isIntegrated = attribute(Attribute::IsIntegrated) != 0;
    library.check(library.getDeviceMemory(&memoryBytes, handle), action);
    std::array<char, 256> text{};
    library.check(library.getDeviceName(text.data(), text.size() - 1, handle), action);
    description = concat(text.data(), ", sm_", number);
  }

  int ordinal, number = 0;
  DeviceHandle handle = 0;
  uint32_t multiprocessors = 0;
  size_t maxSharedBytes = 0, memoryBytes = 0;
  bool isIntegrated = false;
  std::string description;
};

class CUDADevice final : public gpu::GPU {
public:
  CUDADevice(const Library &cuda, int version, const Chip &chip, int target)
      : GPU(cuda, {.ordinal = chip.ordinal,
                   .driver = "cuda",
                   .description = chip.description,
                   .target = concat("sm_", target),
                   .memoryBytes = chip.memoryBytes,
                   .computeUnits = chip.multiprocessors,
                   .isIntegrated = chip.isIntegrated,
                   .hasGraphs = true,
                   .hasDynamicSharedMemory = true,
                   .maxThreads = INT64_MAX}),
        cuda(cuda), version(version), chip(chip) {}

  std::optional<std::string> obstacle(const ArtifactFile &file,
                                      const VariantT &variant) const override {
    std::optional<int> target = parseTarget(variant.target);
    if (!target)
      return "is for a chip that this runtime does not know";
    if (*target > chip.number)
      return concat("is for a newer chip than this sm_", chip.number);
    if (std::optional<int> needed = versionForPTX(ptxOf(file, variant));
        needed && *needed > version)
      return concat("needs an NVIDIA driver for ", formatRequirement(*needed),
                    " or later, and this one is for ", formatVersion(version));
    for (const auto &kernel : variant.kernels)
      if (kernel->scratchBytes > chip.maxSharedBytes)
        return concat("needs ", formatBytes(kernel->scratchBytes),
                      " of shared memory, and this sm_", chip.number, " has ",
                      formatBytes(chip.maxSharedBytes));
    return unknownFeatures(variant);
  }

  int64_t rank(const VariantT &variant) const override {
    return parseTarget(variant.target).value_or(0);
  }

  gpu::Code loadCode(const ArtifactFile &file, const VariantT &variant) const override {
    gpu::Code code;
    std::string log;
    // A driver refuses a cubin from a later major version of ptxas, yet can compile its PTX.
    std::span<const std::byte> cubin = file.binary(variant);
    if (!cubin.empty() && runsCubin(chip.number, static_cast<int>(rank(variant))) &&
        loadImage(cubin.data(), "cubin", variant, code, log) == Status::Success)
      return code;

    Status status = loadImage(std::string(ptxOf(file, variant)).c_str(), "PTX", variant, code, log);
    if (status != Status::Success && status != Status::OutOfMemory)
      throw Error(CORBEL_ERROR_DEVICE, "the NVIDIA driver, for ", formatVersion(version),
                  ", cannot compile the PTX of the ", quote(variant.target), " variant for ", name,
                  " (", cuda.nameOf(status), log.empty() ? "" : ": ", printable(log),
                  "); update the driver, or compile the model with --target ", properties.target,
                  " where ptxas is installed");
    cuda.check(status, "load the model's code");
    return code;
  }

private:
  /// The primary context is the one that CUDA's runtime API uses, and so PyTorch and the others.
  int enter() const override {
    std::call_once(retaining, [&] {
      cuda.check(cuda.retainPrimaryContext(&context, chip.handle), "open " + name);
    });
    cuda.check(cuda.pushContext(context), "switch to the device");
    return 0;
  }

  void leave(int) const noexcept override {
    Context ours = nullptr;
    cuda.popContext(&ours);
  }

  /// With lazy loading, a bad image may be noticed only when its functions are looked up.
  Status loadImage(const void *image, const char *format, const VariantT &variant, gpu::Code &code,
                   std::string &log) const {
    std::array<char, 1024> text{};
    std::array options = {JITOption::ErrorLog, JITOption::ErrorLogBytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the size stands in the place of a pointer.
    std::array<void *, 2> values = {text.data(), reinterpret_cast<void *>(text.size() - 1)};
    gpu::Module module = nullptr;
    Status status = cuda.loadModule(&module, image, options.size(), options.data(), values.data());
    log = text.data();
    if (status != Status::Success)
      return status;
    code = {.module = own(module), .format = format};
    status = findFunctions(code, variant);
    for (size_t index = 0; status == Status::Success && index < variant.kernels.size(); ++index)
      if (uint64_t bytes = variant.kernels[index]->scratchBytes; bytes > defaultSharedBytes)
        status = cuda.setFunctionAttribute(code.functions[index],
                                           FunctionAttribute::MaxDynamicSharedBytes,
                                           static_cast<int>(bytes));
    return status;
  }

  const Library &cuda;
  int version;
  Chip chip;
  mutable std::once_flag retaining;
  mutable Context context = nullptr;
};

Error stubError(const platform::VendorLibrary &file) {
  return Error(CORBEL_ERROR_DEVICE, file.path(),
               " is the CUDA Toolkit's stub, which serves only for ",
               "linking; install NVIDIA's driver, and take the stub's folder off LD_LIBRARY_PATH");
}

/// This comes before the other functions are looked up, which an old driver lacks.
int checkVersion(const platform::VendorLibrary &file) {
  decltype(Library::getVersion) getVersion = nullptr;
  file.require(getVersion, "cuDriverGetVersion");
  int version = 0;
  if (getVersion(&version) == stubLibrary)
    throw stubError(file);
  if (version < oldestVersion)
    throw Error(CORBEL_ERROR_DEVICE, "the NVIDIA driver is for ", formatVersion(version),
                ", and Corbel needs one for ", formatRequirement(oldestVersion),
                " or later; update it, or compile the model with --target opencl");
  return version;
}

std::string explainAbsence(const Library &library, Status status) {
  if (status == driverMismatch)
    return "NVIDIA's kernel module and its library are of different versions; restart the machine "
           "if the driver has just been updated, or else install it again";
  if (status != Status::Success && status != Status::NoDevice)
    return concat("the NVIDIA driver does not start (", library.nameOf(status),
                  "); check that nvidia-smi works");
  if (const char *visible = std::getenv("CUDA_VISIBLE_DEVICES"))
    return concat("CUDA finds no device, and CUDA_VISIBLE_DEVICES is ", quote(visible),
                  "; unset it");
  return "CUDA finds no device; check that nvidia-smi lists one, and start a container with "
         "--gpus all";
}

void discover(Discovery &discovery) {
  static constexpr std::array names = {"libcuda.so.1"};
  platform::VendorLibrary file(
      {.what = "CUDA driver",
       .variable = "CORBEL_CUDA_LIBRARY",
       .names = names,
       .remedy = "install NVIDIA's driver (the CUDA Toolkit is not needed)"});
  discovery.library = file.path();
  int version = checkVersion(file);
  discovery.version = formatVersion(version);
  static const Library &library = *new Library(file);

  int count = 0;
  Status status = library.init(0);
  if (status == stubLibrary)
    throw stubError(file);
  if (status == Status::Success)
    status = library.countDevices(&count);
  if (count == 0)
    throw Error(CORBEL_ERROR_DEVICE, explainAbsence(library, status));

  // One device that cannot serve must not hide the others.
  for (int ordinal = 0; ordinal < count; ++ordinal)
    try {
      Chip chip(library, ordinal);
      std::optional<int> target = bestTarget(chip.number);
      if (!target)
        throw Error(CORBEL_ERROR_DEVICE, printable(chip.description),
                    ", is older than any of Corbel's CUDA targets, which start at sm_75; compile "
                    "the model with --target opencl");
      discovery.devices.push_back(new CUDADevice(library, version, chip, *target));
    } catch (const Error &error) {
      discovery.notes.push_back(concat("cuda:", ordinal, " is left out: ", error.what()));
    }
}

} // namespace
} // namespace corbel::runtime::cuda

const corbel::runtime::Discovery &corbel::runtime::discoverCUDA() {
  static const Discovery &discovery = Discovery::make(cuda::discover);
  return discovery;
}
