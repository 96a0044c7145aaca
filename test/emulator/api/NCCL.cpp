// The stand-in libnccl and librccl, for one thread that drives all devices. A collective is done
// when its group ends, after the work that its streams already have.

#include "test/emulator/api/Device.h"

#include "llvm/ADT/STLExtras.h"

#include <utility>

using namespace corbel::emulator;
using Direction = Device::Direction;

namespace {

enum Type { Bytes = 0, Int32 = 2, Float32 = 7, Float64 = 8 };

struct Communicator {
  Device *device;
  size_t rank, size;
};

struct Call {
  const Communicator *communicator;
  bool sums;
  const void *from;
  void *to;
  size_t count;
  int type;
  void *stream;
};

thread_local std::optional<std::vector<Call>> group;

int answer(const char *function, llvm::function_ref<void()> body) {
  constexpr int invalidUsage = 5;
  return serve(function, body) == Status::Success ? 0 : invalidUsage;
}

int add(const char *function, const Call &call, int operation = 0) {
  return answer(function, [&] {
    require(group.has_value(), Status::IllegalState, "outside a group, this would never return");
    require(operation == 0 && llvm::is_contained({Bytes, Int32, Float32, Float64}, call.type) &&
                !(call.sums && call.type == Bytes),
            Status::InvalidValue, "not a sum of a type that is emulated");
    group->push_back(call);
  });
}

template <typename T> void sum(void *parts, size_t count, size_t devices) {
  auto *numbers = static_cast<T *>(parts);
  for (size_t index = count; index < count * devices; ++index)
    numbers[index % count] += numbers[index];
}

void perform(std::vector<Call> calls) {
  llvm::sort(calls, [](auto &a, auto &b) { return a.communicator->rank < b.communicator->rank; });
  const Call &first = calls.front();
  for (auto [rank, call] : llvm::enumerate(calls))
    require(call.communicator->rank == rank && call.communicator->size == calls.size() &&
                call.sums == first.sums && call.count == first.count && call.type == first.type,
            Status::InvalidValue, "each rank must make the same call, once");
  size_t bytes = first.count * (first.type == Bytes ? 1 : first.type == Float64 ? 8 : 4);
  Device &owner = *first.communicator->device;
  void *parts = owner.allocatePinned(bytes * calls.size());
  auto copy = [](const Call &call, Direction way, const void *to, const void *from, size_t size) {
    Device &device = *call.communicator->device;
    device.copy(way, reinterpret_cast<uint64_t>(to), reinterpret_cast<uint64_t>(from), size,
                call.stream);
    device.synchronizeStream(call.stream);
  };
  for (auto [rank, call] : llvm::enumerate(calls))
    copy(call, Direction::ToHost, static_cast<char *>(parts) + rank * bytes, call.from, bytes);
  if (first.sums)
    (first.type == Float32   ? sum<float>
     : first.type == Float64 ? sum<double>
                             : sum<uint32_t>)(parts, first.count, calls.size());
  for (const Call &call : calls)
    copy(call, Direction::ToDevice, call.to, parts, first.sums ? bytes : bytes * calls.size());
  owner.freePinned(parts);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
extern "C" {

const char *ncclGetErrorString(int) { return "invalid usage"; }

int ncclCommInitAll(Communicator **communicators, int count, const int *ordinals) {
  return answer(__func__, [&] {
    for (int rank = 0; rank < count; ++rank) {
      require(std::count(ordinals, ordinals + rank, ordinals[rank]) == 0, Status::InvalidValue,
              "a device is named twice");
      communicators[rank] = new Communicator{&Device::find(Vendor::VENDOR, ordinals[rank]),
                                             size_t(rank), size_t(count)};
    }
  });
}

int ncclCommDestroy(Communicator *communicator) {
  return answer(__func__, [&] { delete communicator; });
}

int ncclGroupStart() {
  return answer(__func__, [] { group.emplace(); });
}

int ncclGroupEnd() {
  return answer(__func__, [] {
    std::optional<std::vector<Call>> calls = std::exchange(group, std::nullopt);
    require(calls.has_value(), Status::IllegalState, "no group has started");
    if (!calls->empty())
      perform(*calls);
  });
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation,
                  Communicator *communicator, void *stream) {
  return add(__func__, {communicator, true, from, to, count, type, stream}, operation);
}

int ncclAllGather(const void *from, void *to, size_t count, int type, Communicator *communicator,
                  void *stream) {
  return add(__func__, {communicator, false, from, to, count, type, stream});
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
