// Links between GPUs, over NCCL or RCCL.

#include "runtime/drivers/gpu/Collectives.h"

#include "runtime/drivers/Links.h"
#include "runtime/drivers/gpu/Queue.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <bit>

namespace corbel::runtime::gpu {
namespace {

using artifact::ElementType;

struct CollectiveLibrary {
  explicit CollectiveLibrary(const platform::VendorLibrary::Search &search) : name(search.what) {
    platform::VendorLibrary file(search);
    file.require(describe, "ncclGetErrorString");
#define CORBEL_FIND(member, symbol, ...) file.require(member, #symbol);
    CORBEL_COLLECTIVE_FUNCTIONS(CORBEL_FIND)
#undef CORBEL_FIND
  }

  void check(int status, const char *action) const {
    if (status != 0)
      throw Error(CORBEL_ERROR_DEVICE, "the ", name, " failed to ", action, " (",
                  printable(describe(status)), "); NCCL_DEBUG=WARN makes it say more");
  }

  const char *name;
  const char *(*describe)(int) = nullptr;
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declared name.
#define CORBEL_DECLARE(member, symbol, ...) int (*member)(__VA_ARGS__) = nullptr;
  CORBEL_COLLECTIVE_FUNCTIONS(CORBEL_DECLARE)
#undef CORBEL_DECLARE
};

CollectiveLibrary libraryFor(std::string_view driver) {
  static constexpr std::array nccl = {"libnccl.so.2"};
  static constexpr std::array rccl = {"librccl.so.1", "/opt/rocm/lib/librccl.so.1"};
  if (driver == "cuda")
    return CollectiveLibrary({"NCCL library", "CORBEL_NCCL_LIBRARY", nccl,
                              "a model on several GPUs needs it, so install libnccl2"});
  return CollectiveLibrary({"RCCL library", "CORBEL_RCCL_LIBRARY", rccl,
                            "a model on several GPUs needs it, so install ROCm's rccl"});
}

/// A collective is enqueued on each device's stream, and the host does not wait for it.
class GPULinks final : public Links {
public:
  GPULinks(const char *driver, std::span<const int> ordinals, std::span<Queue *const> queues,
           const QueueOptions &options)
      : Links(queues, options), library(libraryFor(driver)), communicators(queues.size()),
        streams(queues.size()) {
    library.check(
        library.connect(communicators.data(), static_cast<int>(ordinals.size()), ordinals.data()),
        "connect the devices");
  }

  ~GPULinks() override {
    for (Communicator communicator : communicators)
      library.disconnect(communicator);
  }

private:
  std::optional<Fault> exchange(const Collective &collective) override {
    for (size_t device = 0; device < queues.size(); ++device) {
      if (std::optional<Fault> fault = queues[device]->flush())
        return fault;
      streams[device] = static_cast<StreamQueue *>(queues[device])->lendStream();
    }
    // One thread may only call for several devices within a group, or the first would wait for the
    // rest.
    library.check(library.beginGroup(), "start a collective");
    int status = 0;
    for (size_t device = 0; device < queues.size() && status == 0; ++device)
      status = enqueue(collective, device);
    int ended = library.endGroup();
    library.check(status != 0 ? status : ended, "run a collective");
    return options.isTimed() ? waitForAll(queues) : std::nullopt;
  }

  int enqueue(const Collective &collective, size_t device) const {
    auto *from = std::bit_cast<void *>(collective.sources[device].offset);
    auto *to = std::bit_cast<void *>(collective.destinations[device].offset);
    if (collective.kind == artifact::CollectiveKind::Gather)
      return library.allGather(from, to, collective.bytes, CollectiveType::Bytes,
                               communicators[device], streams[device]);
    bool isWide = collective.type == ElementType::Float64;
    CollectiveType type = isWide                                    ? CollectiveType::Float64
                          : collective.type == ElementType::Float32 ? CollectiveType::Float32
                                                                    : CollectiveType::Int32;
    return library.allReduce(from, to, collective.bytes / (isWide ? 8 : 4), type, Reduction::Sum,
                             communicators[device], streams[device]);
  }

  CollectiveLibrary library;
  std::vector<Communicator> communicators;
  std::vector<Stream> streams;
};

} // namespace

std::unique_ptr<Links> GPU::link(std::span<const Device *const> members,
                                 std::span<Queue *const> queues,
                                 const QueueOptions &options) const {
  std::vector<int> ordinals;
  for (const Device *member : members) {
    int ordinal = static_cast<const GPU *>(member)->properties.ordinal;
    // The libraries refuse to connect a device to itself.
    if (std::ranges::count(ordinals, ordinal) != 0)
      return Device::link(members, queues, options);
    ordinals.push_back(ordinal);
  }
  return std::make_unique<GPULinks>(properties.driver, ordinals, queues, options);
}

} // namespace corbel::runtime::gpu
