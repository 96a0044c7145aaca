// Work that has been submitted to a GPU's queue, and is yet to be issued to a stream.
// docs/artifact.md has the kernels' calling convention.

#include "runtime/drivers/gpu/Batch.h"

#include "runtime/support/Alignment.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace corbel::runtime::gpu {

void Batch::add(Operation operation, std::span<const Address> buffers,
                std::span<const int64_t> sizes) {
  operation.begin = words.size();
  words.push_back(uint64_t{operation.kernel} << 32 | static_cast<uint64_t>(operation.kind));
  words.push_back(operation.count);
  for (Address buffer : buffers)
    words.push_back(reinterpret_cast<uintptr_t>(buffer.base));
  operation.arguments = words.size();
  for (Address buffer : buffers)
    words.push_back(buffer.offset);
  words.insert(words.end(), sizes.begin(), sizes.end());
  operation.end = words.size();
  list.push_back(operation);
}

void Batch::addLaunch(const Command &command, Address faultWord) {
  add({Kind::Launch, command.step, command.kernel, static_cast<uint64_t>(command.count)},
      command.buffers, command.sizes);
  words.push_back(faultWord.offset);
  ++list.back().end;
}

void Batch::addCopy(const Command &command) {
  if (command.buffers[0] != command.buffers[1])
    add({.kind = Kind::Copy, .step = command.step, .count = static_cast<uint64_t>(command.count)},
        command.buffers, {});
}

void Batch::addTransfer(Kind kind, const Transfer &transfer) {
  auto offset = static_cast<int64_t>(stagedBytes);
  add({.kind = kind, .count = transfer.host.size(), .host = transfer.host.data()},
      {&transfer.device, 1}, {&offset, 1});
  stagedBytes += alignUp(transfer.host.size(), bufferAlignment);
}

void Batch::clear() {
  list.clear();
  words.clear();
  stagedBytes = 0;
}

std::span<const uint64_t> Batch::keyOf(Operations part) const {
  return std::span(words).first(part.back().end).subspan(part.front().begin);
}

bool Batch::reserveStaging() {
  // Pinning is slow and costs the graphs, so small transfers never outgrow the first block.
  constexpr uint64_t leastBytes = 64 << 10;
  if (stagedBytes <= stagingBytes)
    return false;
  uint64_t bytes = std::max({stagedBytes, stagingBytes + stagingBytes / 2, leastBytes});
  void *pinned = nullptr;
  gpu.library.check(gpu.library.allocatePinned(&pinned, bytes, 0),
                    concat("pin ", formatBytes(bytes), " of host memory"));
  staging = gpu.own(static_cast<std::byte *>(pinned));
  stagingBytes = bytes;
  return true;
}

void Batch::stageUploads() const {
  for (const Operation &operation : list)
    if (operation.kind == Kind::Upload)
      std::memcpy(stagingOf(operation), operation.host, operation.count);
}

void Batch::deliverDownloads() const {
  for (const Operation &operation : list)
    if (operation.kind == Kind::Download)
      std::memcpy(operation.host, stagingOf(operation), operation.count);
}

Status Batch::issue(Operations part, Stream stream) {
  for (const Operation &operation : part)
    if (Status status = issue(operation, stream); status != Status::Success)
      return status;
  return Status::Success;
}

Status Batch::issue(const Operation &operation, Stream stream) {
  const Library &library = gpu.library;
  std::span arguments = std::span(words).first(operation.end).subspan(operation.arguments);
  switch (operation.kind) {
  case Kind::Copy:
    return library.copy(arguments[1], arguments[0], operation.count, stream);
  case Kind::Upload:
    return library.upload(arguments[0], stagingOf(operation), operation.count, stream);
  case Kind::Download:
    return library.download(stagingOf(operation), arguments[0], operation.count, stream);
  case Kind::Launch:
    break;
  }
  parameters.clear();
  for (uint64_t &argument : arguments)
    parameters.push_back(&argument);
  const artifact::KernelT &kernel = *variant.kernels[operation.kernel];
  return library.launch(functions[operation.kernel], operation.count, 1, 1, kernel.workgroupSize, 1,
                        1, gpu.properties.hasDynamicSharedMemory ? kernel.scratchBytes : 0, stream,
                        parameters.data(), nullptr);
}

} // namespace corbel::runtime::gpu
