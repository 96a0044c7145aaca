// The OpenCL library, opened at run time. Its functions take their types from Khronos's header.

#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace corbel::runtime::opencl {

// clang-format off
#define CORBEL_OPENCL_FUNCTIONS(X)                                                                 \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext)                   \
  X(clCreateKernel) X(clCreateProgramWithBinary) X(clCreateProgramWithSource)                      \
  X(clEnqueueCopyBuffer) X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer)  \
  X(clFinish) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clGetEventProfilingInfo) X(clGetKernelInfo)   \
  X(clGetKernelWorkGroupInfo) X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetProgramBuildInfo)    \
  X(clGetProgramInfo) X(clReleaseCommandQueue) X(clReleaseContext) X(clReleaseEvent)               \
  X(clReleaseKernel) X(clReleaseMemObject) X(clReleaseProgram) X(clSetKernelArg)
// clang-format on

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declared name.
#define CORBEL_DECLARE(name) decltype(&::name) name;
  CORBEL_OPENCL_FUNCTIONS(CORBEL_DECLARE)
#undef CORBEL_DECLARE
};

/// Opens the library on the first call, and never closes it. Throws if there is none.
const Library &library();

/// Throws unless the status is success. `action` completes "OpenCL failed to ...".
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_command_queue queue) const { library().clReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { library().clReleaseContext(context); }
  void operator()(cl_event event) const { library().clReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { library().clReleaseKernel(kernel); }
  void operator()(cl_mem memory) const { library().clReleaseMemObject(memory); }
  void operator()(cl_program program) const { library().clReleaseProgram(program); }
};

template <typename Handle> using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls a clCreate function, supplying its last argument, the status.
template <typename Function, typename... Arguments>
auto create(std::string_view action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto handle = function(arguments..., &status);
  check(status, action);
  return Owned<decltype(handle)>(handle);
}

/// Calls a clGetInfo function, supplying its last three arguments, which describe the result.
template <typename Result, typename Function, typename... Arguments>
Result query(Function function, Arguments... arguments) {
  constexpr std::string_view action = "answer a query";
  Result result{};
  if constexpr (std::is_same_v<Result, std::string>) {
    size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), action);
    result.resize(size + 1);
    check(function(arguments..., result.size(), result.data(), nullptr), action);
    result.resize(result.find('\0'));
    result.resize(result.find_last_not_of(" \n") + 1);
  } else {
    check(function(arguments..., sizeof(result), &result, nullptr), action);
  }
  return result;
}

} // namespace corbel::runtime::opencl
