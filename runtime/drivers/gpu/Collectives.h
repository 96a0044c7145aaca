// Links between GPUs, over NCCL or RCCL, which have one API and are opened at run time.

#pragma once

#include "runtime/drivers/gpu/Library.h"

namespace corbel::runtime::gpu {

enum class CollectiveType : int { Bytes = 0, Int32 = 2, Float32 = 7, Float64 = 8 };
enum class Reduction : int { Sum = 0 };
using Communicator = struct OpaqueCommunicator *;

// X(member, symbol, parameters...). Each returns 0 for success.
// clang-format off
#define CORBEL_COLLECTIVE_FUNCTIONS(X)                                                             \
  X(connect, ncclCommInitAll, Communicator *, int, const int *)                                    \
  X(disconnect, ncclCommDestroy, Communicator)                                                     \
  X(beginGroup, ncclGroupStart, void)                                                              \
  X(endGroup, ncclGroupEnd, void)                                                                  \
  X(allReduce, ncclAllReduce, const void *, void *, size_t, CollectiveType, Reduction,             \
    Communicator, Stream)                                                                          \
  X(allGather, ncclAllGather, const void *, void *, size_t, CollectiveType, Communicator, Stream)
// clang-format on

} // namespace corbel::runtime::gpu
