// Stands between the runtime and a library's functions, and replaces operator new to count it.

#include "test/runtime/gpu/Spy.h"

#include "runtime/drivers/cuda/Library.h"
#include "runtime/drivers/hip/Library.h"

#include <cstdlib>
#include <new>
#include <utility>

/// Null while the library or the spy is at work.
static thread_local corbel::test::Activity *current = nullptr;

void *operator new(size_t size, const std::nothrow_t &) noexcept {
  if (current)
    ++current->allocations;
  return std::malloc(size);
}
void *operator new(size_t size) {
  if (void *memory = operator new(size, std::nothrow))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace corbel::test {

using namespace runtime;
using gpu::Status;

/// Swaps a function for one that counts it under `label`, unless that is null. Returns the undoing.
template <auto member, typename Library, typename... Parameters>
static std::function<void()> intercept(const char *label, Status (*Library::*)(Parameters...),
                                       Library &library) {
  static Status (*original)(Parameters...);
  static const char *name;
  name = label;
  original = std::exchange(library.*member, [](Parameters... arguments) {
    Activity *activity = std::exchange(current, nullptr);
    if (name)
      ++activity->calls[name];
    Status status = original(arguments...);
    current = activity;
    return status;
  });
  return [&library] { library.*member = original; };
}

Activity watch(const gpu::GPU &gpu, const std::function<void()> &body) {
  std::vector<std::function<void()>> undoings;
#define CORBEL_INTERCEPT(Library, library, member, label)                                          \
  undoings.push_back(intercept<&Library::member>(label, &Library::member, library));
#define CORBEL_SHARED(member, ...) CORBEL_INTERCEPT(gpu::Library, library, member, #member)
#define CORBEL_CUDA(member, ...) CORBEL_INTERCEPT(cuda::Library, *own, member, nullptr)
#define CORBEL_HIP(member, ...) CORBEL_INTERCEPT(hip::Library, *own, member, nullptr)
  auto &library = const_cast<gpu::Library &>(gpu.library);
  CORBEL_GPU_FUNCTIONS(CORBEL_SHARED)
  if (auto *own = dynamic_cast<cuda::Library *>(&library)) {
    CORBEL_CUDA_FUNCTIONS(CORBEL_CUDA)
  }
  if (auto *own = dynamic_cast<hip::Library *>(&library)) {
    CORBEL_HIP_FUNCTIONS(CORBEL_HIP)
  }

  auto stop = [&](Activity *) {
    current = nullptr;
    for (const auto &undo : undoings)
      undo();
  };
  Activity activity;
  {
    std::unique_ptr<Activity, decltype(stop)> watching(current = &activity, stop);
    body();
  }
  return activity;
}

} // namespace corbel::test
