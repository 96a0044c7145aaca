// Finds the OpenCL devices, and says what each can run.

#include "runtime/drivers/opencl/OpenCLDriver.h"

#include "runtime/drivers/opencl/Program.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace corbel::runtime::opencl {
namespace {

using artifact::ArtifactFile;
using artifact::VariantT;

class OpenCLDevice final : public Device {
public:
  OpenCLDevice(cl_platform_id platform, cl_device_id id)
      : id(id), deviceKind(findKind()),
        description(
            concat(property<std::string>(CL_DEVICE_NAME), ", ",
                   query<std::string>(library().clGetPlatformInfo, platform, CL_PLATFORM_NAME), " ",
                   property<std::string>(CL_DRIVER_VERSION))),
        memoryBytes(property<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE)),
        computeUnits(property<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS)) {}

  void setNumber(size_t number) { name = concat("opencl:", number); }

  corbel_device_info info() const override {
    return {.struct_size = sizeof(corbel_device_info),
            .name = name.c_str(),
            .driver = "opencl",
            .description = description.c_str(),
            .target = property<cl_device_type>(CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU ? "opencl:cpu"
                                                                                     : "opencl",
            .memory_bytes = memoryBytes,
            .compute_units = computeUnits};
  }

  DeviceKind kind() const override { return deviceKind; }

  DeviceLimits limits() const override {
    return {.sharesHostMemory = false,
            .blockBytes = std::min<uint64_t>(
                {property<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), requestedAllocationLimit(),
                 requestedAllocationLimit("CORBEL_OPENCL_ALLOCATION_LIMIT")}),
            .maxIndex = INT32_MAX};
  }

  std::optional<std::string> obstacle(const ArtifactFile &file,
                                      const VariantT &variant) const override {
    // The version reads "OpenCL MAJOR.MINOR ...".
    auto version = property<std::string>(CL_DEVICE_VERSION);
    if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
      return concat("needs OpenCL 1.2, and this device's driver has ", printable(version));
    if (!property<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE))
      return "needs an OpenCL C compiler, which this device's driver lacks";
    if (!property<cl_bool>(CL_DEVICE_ENDIAN_LITTLE))
      return "needs a little-endian device";
    auto items = property<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    auto localBytes = property<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
    for (const auto &kernel : variant.kernels) {
      if (kernel->workgroupSize > items)
        return concat("needs ", kernel->workgroupSize, " items in a workgroup, and ", name,
                      " allows it ", items);
      if (kernel->scratchBytes > localBytes)
        return concat("needs ", kernel->scratchBytes, " bytes of local memory, and ", name,
                      " allows it ", localBytes);
    }

    std::string extensions = concat(" ", property<std::string>(CL_DEVICE_EXTENSIONS), " ");
    std::vector<std::string> missing = variant.features;
    std::erase_if(missing, [&](const std::string &feature) {
      return extensions.find(concat(" ", feature, " ")) != std::string::npos;
    });
    if (missing.empty())
      return std::nullopt;
    return concat("needs extensions that this device lacks (", join(missing, printable), ")");
  }

  /// Any OpenCL variant runs wherever the model can run at all.
  std::string remedy(const ArtifactFile &file) const override {
    bool hasVariant = std::ranges::any_of(
        file.table().variants, [](const auto &variant) { return variant->driver == "opencl"; });
    return hasVariant ? "use another of `corbel devices`" : Device::remedy(file);
  }

  int64_t rank(const VariantT &variant) const override { return variant.target == info().target; }

  std::unique_ptr<Program> load(const ArtifactFile &file, const VariantT &variant) const override {
    return loadProgram(open(), file, variant);
  }

  std::unique_ptr<Allocation> allocate(uint64_t bytes) const override {
    return open().allocate(bytes);
  }

private:
  template <typename Result> Result property(cl_device_info key) const {
    return query<Result>(library().clGetDeviceInfo, id, key);
  }

  DeviceKind findKind() const {
    if (!(property<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU))
      return DeviceKind::Other;
    return property<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) ? DeviceKind::IntegratedGPU
                                                            : DeviceKind::DiscreteGPU;
  }

  /// A context costs time and device memory, so a device that is only listed has none.
  Context &open() const {
    std::scoped_lock lock(opening);
    if (!context)
      context.emplace(id, name);
    return *context;
  }

  cl_device_id id;
  DeviceKind deviceKind;
  std::string name, description;
  uint64_t memoryBytes;
  uint32_t computeUnits;
  mutable std::mutex opening;
  mutable std::optional<Context> context;
};

/// Calls a clGetIDs function. OpenCL reports an empty list as a failure.
template <typename Handle, typename Function, typename... Arguments>
std::vector<Handle> list(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0)
    return {};
  std::vector<Handle> handles(count);
  if (function(arguments..., count, handles.data(), nullptr) != CL_SUCCESS)
    return {};
  return handles;
}

void discover(Discovery &discovery) {
  std::multimap<DeviceKind, std::unique_ptr<OpenCLDevice>> found;
  for (cl_platform_id platform : list<cl_platform_id>(library().clGetPlatformIDs))
    for (cl_device_id id :
         list<cl_device_id>(library().clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))
      try {
        auto device = std::make_unique<OpenCLDevice>(platform, id);
        DeviceKind kind = device->kind();
        found.emplace(kind, std::move(device));
      } catch (const Error &error) {
        // One broken driver must not hide the devices of the others.
        discovery.notes.push_back(concat("an OpenCL device is left out: ", error.what()));
      }
  if (found.empty())
    throw Error(CORBEL_ERROR_DEVICE,
                "OpenCL finds no device; install your GPU's OpenCL driver (or, for the CPU, PoCL), "
                "and check that you may open the GPU's files in /dev");
  for (auto &[kind, device] : found) {
    device->setNumber(discovery.devices.size());
    discovery.devices.push_back(device.release());
  }
}

} // namespace
} // namespace corbel::runtime::opencl

const corbel::runtime::Discovery &corbel::runtime::discoverOpenCL() {
  static const Discovery &discovery = Discovery::make(opencl::discover);
  return discovery;
}
