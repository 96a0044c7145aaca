// Several devices of one driver, which the executor sees as one.

#include "runtime/drivers/Group.h"

#include "runtime/support/Error.h"

#include <map>
#include <mutex>

namespace corbel::runtime {
namespace {

using artifact::ArtifactFile;
using artifact::VariantT;

/// The `base` of its addresses is itself.
class GroupAllocation final : public Allocation {
public:
  GroupAllocation(std::span<const Device *const> devices, uint64_t bytes) {
    for (const Device *device : devices)
      members.push_back(device->allocate(bytes));
  }

  Address at(uint64_t offset) const override {
    return {const_cast<GroupAllocation *>(this), offset};
  }
  uint64_t size() const override { return members.front()->size(); }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    for (const auto &member : members)
      member->write(offset, bytes);
  }
  void writeParts(uint64_t offset, std::span<const std::byte> parts) override {
    size_t size = parts.size() / members.size();
    for (size_t index = 0; index < members.size(); ++index)
      members[index]->write(offset, parts.subspan(index * size, size));
  }
  void read(uint64_t offset, std::span<std::byte> bytes) const override {
    members.front()->read(offset, bytes);
  }

  /// Where one member has what is at an address of the group. An empty buffer has no memory.
  static Address onMember(size_t member, Address address) {
    auto *all = static_cast<GroupAllocation *>(address.base);
    return all ? all->members[member]->at(address.offset) : Address();
  }

  std::vector<std::unique_ptr<Allocation>> members;
};

class Queues final : public GroupQueue {
public:
  Queues(std::span<const Device *const> devices, std::span<const std::unique_ptr<Program>> programs,
         const QueueOptions &options) {
    // They all take about as long, so the first one's times stand for the group's.
    for (const auto &program : programs) {
      owned.push_back(
          program->createQueue(owned.empty() ? options : QueueOptions{options.threads}));
      queues.push_back(owned.back().get());
    }
    links = devices.front()->link(devices, queues, options);
  }

  unsigned threadCount() const override { return queues.front()->threadCount(); }
  std::span<Queue *const> members() const override { return queues; }

  std::optional<Fault> submit(const Work &work) override {
    std::optional<Fault> first;
    for (size_t member = 0; member < queues.size(); ++member) {
      translate(member, work.uploads, uploads);
      translate(member, work.downloads.first(member == 0 ? work.downloads.size() : 0), downloads);
      translate(member, work.commands);
      std::optional<Fault> fault = queues[member]->submit({uploads, commands, downloads});
      first = first ? first : fault;
    }
    return first;
  }

  std::optional<Fault> collect(Collective collective) override {
    addresses.clear();
    for (Address address : {collective.sources.front(), collective.destinations.front()})
      for (size_t member = 0; member < queues.size(); ++member)
        addresses.push_back(GroupAllocation::onMember(member, address));
    collective.sources = std::span(addresses).first(queues.size());
    collective.destinations = std::span(addresses).last(queues.size());
    return links->run(collective);
  }

  std::optional<Fault> wait() override { return waitForAll(queues); }

  void discard(std::unique_ptr<Allocation> memory) override {
    for (size_t member = 0; memory && member < queues.size(); ++member)
      queues[member]->discard(std::move(static_cast<GroupAllocation &>(*memory).members[member]));
  }

private:
  static void translate(size_t member, std::span<const Transfer> from, std::vector<Transfer> &to) {
    to.assign(from.begin(), from.end());
    for (Transfer &transfer : to)
      transfer.device = GroupAllocation::onMember(member, transfer.device);
  }

  void translate(size_t member, std::span<const Command> from) {
    addresses.clear();
    for (const Command &command : from)
      for (Address address : command.buffers)
        addresses.push_back(GroupAllocation::onMember(member, address));
    commands.assign(from.begin(), from.end());
    std::span<const Address> rest = addresses;
    for (Command &command : commands) {
      command.buffers = rest.first(command.buffers.size());
      rest = rest.subspan(command.buffers.size());
    }
  }

  std::vector<std::unique_ptr<Queue>> owned;
  std::vector<Queue *> queues;
  std::unique_ptr<Links> links;
  std::vector<Address> addresses;
  std::vector<Command> commands;
  std::vector<Transfer> uploads, downloads;
};

class Programs final : public Program {
public:
  Programs(std::span<const Device *const> devices, const ArtifactFile &file,
           const VariantT &variant)
      : devices(devices) {
    for (const Device *device : devices)
      members.push_back(device->load(file, variant));
  }

  std::unique_ptr<Queue> createQueue(const QueueOptions &options) const override {
    return std::make_unique<Queues>(devices, members, options);
  }
  const char *format() const override { return members.front()->format(); }

private:
  std::span<const Device *const> devices;
  std::vector<std::unique_ptr<Program>> members;
};

class Group final : public Device {
public:
  explicit Group(const std::vector<const Device *> &members) : members(members) {
    for (const Device *member : members)
      name += concat(name.empty() ? "" : ",", member->info().name);
  }

  corbel_device_info info() const override {
    corbel_device_info info = first().info();
    info.name = name.c_str();
    return info;
  }
  DeviceKind kind() const override { return first().kind(); }

  DeviceLimits limits() const override {
    DeviceLimits least = {.sharesHostMemory = false};
    for (const Device *member : members) {
      DeviceLimits own = member->limits();
      least.blockBytes = std::min(least.blockBytes, own.blockBytes);
      least.maxIndex = std::min(least.maxIndex, own.maxIndex);
      least.maxThreads = std::min(least.maxThreads, own.maxThreads);
    }
    return least;
  }

  // A group is made for a variant that has been chosen already.
  std::optional<std::string> obstacle(const ArtifactFile &, const VariantT &) const override {
    return std::nullopt;
  }
  int64_t rank(const VariantT &variant) const override { return first().rank(variant); }

  std::unique_ptr<Program> load(const ArtifactFile &file, const VariantT &variant) const override {
    return std::make_unique<Programs>(members, file, variant);
  }
  std::unique_ptr<Allocation> allocate(uint64_t bytes) const override {
    return std::make_unique<GroupAllocation>(members, bytes);
  }

private:
  const Device &first() const { return *members.front(); }

  std::vector<const Device *> members;
  std::string name;
};

} // namespace

const Device &groupOf(const std::vector<const Device *> &members) {
  static std::mutex mutex;
  static auto &groups = *new std::map<std::vector<const Device *>, Group>;
  std::scoped_lock lock(mutex);
  return groups.try_emplace(members, members).first->second;
}

} // namespace corbel::runtime
