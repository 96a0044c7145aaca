// Finds AMD's GPUs, says what each can run, and loads code on them.

#include "runtime/drivers/hip/HIPDriver.h"

#include "runtime/drivers/gpu/GPU.h"
#include "runtime/drivers/hip/Diagnosis.h"
#include "runtime/drivers/hip/Library.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cstring>

namespace corbel::runtime::hip {
namespace {

using artifact::ArtifactFile;
using artifact::VariantT;

/// As the library numbers them, less the patch level.
constexpr int rocmVersion(int major, int minor) { return 10'000'000 * major + 100'000 * minor; }

/// The first with all the functions.
constexpr int oldestVersion = rocmVersion(5, 2);
/// Before this, a module's kernel runs at once on a stream that is capturing.
constexpr int firstVersionWithGraphs = rocmVersion(5, 3);
constexpr int firstVersionWithCodeObjectV6 = rocmVersion(6, 3);

std::string formatVersion(int version) {
  return concat("ROCm ", version / rocmVersion(1, 0), ".",
                version % rocmVersion(1, 0) / rocmVersion(0, 1));
}

/// An ELF file's ABI version, which for AMD's GPUs is 0 for code object v2.
int codeObjectVersion(std::span<const std::byte> code) {
  constexpr size_t position = 8;
  return code.size() > position ? static_cast<int>(code[position]) + 2 : 0;
}

/// The generic target whose code a chip runs, or "". These are the families of LLVM's AMDGPU guide.
std::string_view familyOf(std::string_view chip) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 6> families = {{
      {"gfx9-generic", " gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c "},
      {"gfx9-4-generic", " gfx942 gfx950 "},
      {"gfx10-1-generic", " gfx1010 gfx1011 gfx1012 gfx1013 "},
      {"gfx10-3-generic", " gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 "},
      {"gfx11-generic", " gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 "},
      {"gfx12-generic", " gfx1200 gfx1201 "},
  }};
  for (auto [family, members] : families)
    if (members.find(concat(" ", chip, " ")) != std::string_view::npos)
      return family;
  return "";
}

gpu::GPU::Properties describe(const Library &library, int version, int ordinal) {
  const PropertyLayout &layout = library.layout;
  // Twice the size, lest a later library append to the struct under the same symbol.
  std::vector<uint64_t> storage(2 * layout.size / sizeof(uint64_t));
  library.check(library.getProperties(storage.data(), ordinal), "describe a device");
  const char *bytes = reinterpret_cast<const char *>(storage.data());
  auto text = [&](size_t offset) {
    return std::string(bytes + offset, strnlen(bytes + offset, PropertyLayout::textBytes));
  };
  auto number = [&]<typename Number>(size_t offset, Number value) {
    std::memcpy(&value, bytes + offset, sizeof(value));
    return value;
  };
  // As in "gfx942:sramecc+:xnack-". Corbel's code suits any such setting.
  std::string architecture = text(layout.gcnArchName), product = text(0);
  return {.ordinal = ordinal,
          .driver = "hip",
          .description = concat(product, product.empty() ? "" : ", ", architecture),
          .target = printable(architecture.substr(0, architecture.find(':'))),
          .memoryBytes = number(layout.totalGlobalMem, uint64_t()),
          .computeUnits = number(layout.multiProcessorCount, uint32_t()),
          .isIntegrated = number(layout.integrated, int32_t()) != 0,
          .hasGraphs = version >= firstVersionWithGraphs,
          .hasDynamicSharedMemory = false,
          .maxThreads = UINT32_MAX};
}

class HIPDevice final : public gpu::GPU {
public:
  HIPDevice(const Library &hip, int version, int ordinal)
      : GPU(hip, describe(hip, version, ordinal)), hip(hip), version(version) {}

  std::optional<std::string> obstacle(const ArtifactFile &file,
                                      const VariantT &variant) const override {
    if (rank(variant) == 0)
      return concat("is for another chip than this ", properties.target);
    if (codeObjectVersion(file.code(variant)) >= 6 && version < firstVersionWithCodeObjectV6)
      return concat("needs ", formatVersion(firstVersionWithCodeObjectV6),
                    " or later, for code object v6, and this is ", formatVersion(version));
    return unknownFeatures(variant);
  }

  int64_t rank(const VariantT &variant) const override {
    if (variant.target == properties.target)
      return 2;
    return !variant.target.empty() && variant.target == familyOf(properties.target);
  }

  std::string remedy(const ArtifactFile &file) const override {
    return explainOverride().value_or(GPU::remedy(file));
  }

  gpu::Code loadCode(const ArtifactFile &file, const VariantT &variant) const override {
    gpu::Module module = nullptr;
    Status status = hip.loadModule(&module, file.code(variant).data());
    gpu::Code code = {.format = "hsaco"};
    if (status == Status::Success) {
      code.module = own(module);
      status = findFunctions(code, variant);
    }
    if (status != Status::Success && status != Status::OutOfMemory)
      throw Error(CORBEL_ERROR_DEVICE, formatVersion(version), " refuses the code object (v",
                  codeObjectVersion(file.code(variant)), ") of the ", quote(variant.target),
                  " variant on ", name, " (", hip.nameOf(status), "); ",
                  explainOverride().value_or("update ROCm, or use another of `corbel devices`"));
    hip.check(status, "load the model's code");
    return code;
  }

private:
  int enter() const override {
    int previous = 0;
    hip.check(hip.getDevice(&previous), "tell the thread's device");
    if (previous != properties.ordinal)
      hip.check(hip.setDevice(properties.ordinal), "switch to the device");
    return previous;
  }

  void leave(int previous) const noexcept override {
    if (previous != properties.ordinal)
      hip.setDevice(previous);
  }

  const Library &hip;
  int version;
};

void discover(Discovery &discovery) {
  if (std::optional<std::string> warning = explainOverride())
    discovery.notes.push_back(*warning);

  // The unversioned name comes only with the headers, and AMD's packages lie off the loader's path.
  static constexpr std::array names = {"libamdhip64.so.8", "libamdhip64.so.7",
                                       "libamdhip64.so.6", "libamdhip64.so.5",
                                       "libamdhip64.so",   "/opt/rocm/lib/libamdhip64.so"};
  platform::VendorLibrary file({.what = "HIP runtime",
                                .variable = "CORBEL_HIP_LIBRARY",
                                .names = names,
                                .remedy = "install that of ROCm 5.2 or later (on Debian, "
                                          "libamdhip64-5; no other part of ROCm is needed)"});
  discovery.library = file.path();

  // This comes before the other functions are looked up, which an old library lacks.
  decltype(Library::getVersion) getVersion = nullptr;
  file.require(getVersion, "hipRuntimeGetVersion");
  int version = 0;
  // Some versions answer only if there is a device.
  if (getVersion(&version) == Status::Success) {
    discovery.version = formatVersion(version);
    if (version < oldestVersion)
      throw Error(CORBEL_ERROR_DEVICE, "the HIP runtime is from ", formatVersion(version),
                  ", and Corbel needs ", formatVersion(oldestVersion),
                  " or later; update it, or compile the model with --target opencl");
  }
  static const Library &library = *new Library(file);

  int count = 0;
  if (library.init(0) != Status::Success || library.countDevices(&count) != Status::Success ||
      count == 0)
    throw Error(CORBEL_ERROR_DEVICE, "HIP finds no device: ", explainAbsence());
  if (version < firstVersionWithGraphs)
    discovery.notes.push_back(concat("kernels are launched one by one; graphs need ",
                                     formatVersion(firstVersionWithGraphs), " or later"));

  // One device that cannot serve must not hide the others.
  for (int ordinal = 0; ordinal < count; ++ordinal)
    try {
      discovery.devices.push_back(new HIPDevice(library, version, ordinal));
    } catch (const Error &error) {
      discovery.notes.push_back(concat("hip:", ordinal, " is left out: ", error.what()));
    }
}

} // namespace
} // namespace corbel::runtime::hip

const corbel::runtime::Discovery &corbel::runtime::discoverHIP() {
  static const Discovery &discovery = Discovery::make(hip::discover);
  return discovery;
}
