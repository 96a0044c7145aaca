// Builds OpenCL C for a device, or takes the result from the disk cache.

#include "runtime/drivers/opencl/Build.h"

#include "runtime/drivers/opencl/ProgramCache.h"
#include "runtime/support/Error.h"

#include <sstream>

namespace corbel::runtime::opencl {

static std::string buildOptions(const Context &context) {
  bool roundsCorrectly = context.property<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) &
                         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  return concat("-cl-std=CL1.2", roundsCorrectly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

/// The device and the version of its compiler.
static std::string identify(const Context &context) {
  cl_platform_id platform = nullptr;
  check(library().clGetDeviceInfo(context.device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id),
                                  static_cast<void *>(&platform), nullptr),
        "answer a query");
  std::string identity;
  for (cl_platform_info key : {CL_PLATFORM_NAME, CL_PLATFORM_VERSION})
    identity += query<std::string>(library().clGetPlatformInfo, platform, key) + "\n";
  for (cl_device_info key :
       {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION})
    identity += context.property<std::string>(key) + "\n";
  return identity;
}

static cl_int build(const Context &context, cl_program program, const std::string &options) {
  return library().clBuildProgram(program, 1, &context.device, options.c_str(), nullptr, nullptr);
}

static std::string formatLog(const Context &context, cl_program program) {
  constexpr size_t maxLines = 20; // The first error is the one that matters.
  std::istringstream log(query<std::string>(library().clGetProgramBuildInfo, program,
                                            context.device, CL_PROGRAM_BUILD_LOG));
  std::string text;
  std::string line;
  for (size_t count = 0; count < maxLines && std::getline(log, line); ++count)
    text += concat("\n  ", printable(line));
  return text;
}

static Owned<cl_program> fromSource(const Context &context, const std::string &source,
                                    const std::string &options) {
  const char *text = source.c_str();
  Owned<cl_program> program = create("read the model's code", library().clCreateProgramWithSource,
                                     context.get(), 1, &text, nullptr);
  cl_int status = build(context, program.get(), options);
  if (status == CL_BUILD_PROGRAM_FAILURE)
    throw Error(CORBEL_ERROR_DEVICE, context.name, " failed to build the model's code; update its ",
                "driver, or use another of `corbel devices`. `corbel inspect --extract` writes ",
                "the source. The log starts:", formatLog(context, program.get()));
  check(status, "build the model's code");
  return program;
}

/// Null if the driver refuses the binary.
static Owned<cl_program> fromBinary(const Context &context, const std::string &binary,
                                    const std::string &options) {
  size_t size = binary.size();
  const auto *bytes = reinterpret_cast<const unsigned char *>(binary.data());
  Owned<cl_program> program(library().clCreateProgramWithBinary(context.get(), 1, &context.device,
                                                                &size, &bytes, nullptr, nullptr));
  if (program && build(context, program.get(), options) != CL_SUCCESS)
    program.reset();
  return program;
}

/// None if the driver does not give it out.
static std::optional<std::string> binaryOf(cl_program program) {
  auto get = [&](cl_program_info key, size_t size, void *result) {
    return library().clGetProgramInfo(program, key, size, result, nullptr) == CL_SUCCESS;
  };
  size_t size = 0;
  if (!get(CL_PROGRAM_BINARY_SIZES, sizeof(size), &size) || size == 0)
    return std::nullopt;
  std::string binary(size, '\0');
  char *bytes = binary.data();
  if (!get(CL_PROGRAM_BINARIES, sizeof(bytes), static_cast<void *>(&bytes)))
    return std::nullopt;
  return binary;
}

Owned<cl_program> buildProgram(const Context &context, const std::string &source) {
  std::string options = buildOptions(context);
  CacheEntry entry(concat(identify(context), options, "\n", source));
  if (std::optional<std::string> binary = entry.load())
    if (Owned<cl_program> program = fromBinary(context, *binary, options))
      return program;

  Owned<cl_program> program = fromSource(context, source, options);
  // Asking for the binary makes some drivers compile again, so ask only if it can be kept.
  if (entry.prepareDirectory())
    if (std::optional<std::string> binary = binaryOf(program.get()))
      entry.store(*binary);
  return program;
}

} // namespace corbel::runtime::opencl
