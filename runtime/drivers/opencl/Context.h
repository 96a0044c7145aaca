// An OpenCL device in use: its context and its memory, which all models on it share.

#pragma once

#include "runtime/drivers/Driver.h"
#include "runtime/drivers/opencl/Library.h"

#include <atomic>

namespace corbel::runtime::opencl {

/// Thread-safe.
class Context {
public:
  /// `name` is the device's, for messages.
  Context(cl_device_id device, std::string name);

  cl_context get() const { return context.get(); }

  template <typename Result> Result property(cl_device_info key) const {
    return query<Result>(library().clGetDeviceInfo, device, key);
  }

  /// In order.
  Owned<cl_command_queue> createQueue(bool profile) const;

  /// Exactly `bytes`. The base of its addresses is a cl_mem.
  std::unique_ptr<Allocation> allocate(uint64_t bytes);

  cl_device_id device;
  std::string name;

private:
  class Buffer;

  Owned<cl_context> context;
  /// For the reads and writes that are no part of a run.
  Owned<cl_command_queue> transfers;
  std::atomic<uint64_t> allocatedBytes = 0;
};

inline cl_mem memoryOf(Address address) { return static_cast<cl_mem>(address.base); }

} // namespace corbel::runtime::opencl
