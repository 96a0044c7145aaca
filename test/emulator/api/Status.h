// How a call into a stand-in library fails.

#pragma once

#include "test/emulator/engine/Fault.h"

namespace corbel::emulator {

/// CUDA and HIP give the same numbers to the errors that both have.
enum class Status {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGPU = 209,
  InvalidPTX = 218,
  UnsupportedPTXVersion = 222,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
  CaptureImplicit = 906,
};

struct Refusal {
  Status status;
  /// The rule that the caller broke. Empty for a failure that a correct caller can meet too.
  std::string rule = {};
};

template <typename... Parts> void require(bool holds, Status status, const Parts &...rule) {
  if (!holds)
    throw Refusal{status, concat(rule...)};
}

/// The vendor's name for a status, or null if it has none.
const char *cudaNameOf(Status status);
const char *hipNameOf(Status status);

} // namespace corbel::emulator
