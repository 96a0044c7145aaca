// The contract between generated CPU code and the runtime. Plain C.
//
// A variant's code is an ELF shared object that imports nothing and exports each kernel by name.
// The artifact's header records the version of this contract.

#pragma once

#include <stdint.h>

#define CORBEL_KERNEL_ABI_VERSION 2

// NOLINTBEGIN(modernize-use-using)
typedef struct CorbelKernelArguments {
  /// The launch's buffers. Weights and temporaries are aligned to 64 bytes, inputs and outputs
  /// only to their element. An empty buffer must not be dereferenced.
  void *const *buffers;
  /// The launch's size arguments.
  const int64_t *sizes;
  /// A kernel that meets an index out of range stores k > 0 here and stays within its buffers.
  /// The run then fails with the launch's k-th fault message.
  int32_t *fault;
  /// From version 2. If it is not 0, this worker's previous call was of the same launch and ended
  /// at `first`, and the scratch is as that left it.
  int64_t resumes;
} CorbelKernelArguments;

/// Runs work items [first, last), a range that is never empty. Other threads run other ranges at
/// the same time. `scratch` is this worker's alone, aligned to 64 bytes, at least as large as the
/// kernel's `scratch_bytes`, and holds nothing useful on entry unless the call `resumes`.
typedef void CorbelKernel(const CorbelKernelArguments *arguments, int64_t first, int64_t last,
                          void *scratch);
// NOLINTEND(modernize-use-using)
