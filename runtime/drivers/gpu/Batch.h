// Work that has been submitted to a GPU's queue, and is yet to be issued to a stream.

#pragma once

#include "runtime/drivers/gpu/GPU.h"

namespace corbel::runtime::gpu {

/// Operations are spelled out in words, which serve both as the kernels' arguments and as the key
/// of a graph. Transfers go through pinned memory, so the words do not name the caller's host
/// memory, and a graph serves wherever that lies. Clearing keeps all memory for the next batch.
class Batch {
public:
  enum class Kind : uint8_t { Launch, Copy, Upload, Download };

  struct Operation {
    Kind kind;
    /// As in a Command.
    uint32_t step = 0, kernel = 0;
    /// Workgroups, or bytes.
    uint64_t count;
    /// Its words are [begin, end), and those that it takes are [arguments, end).
    size_t begin = 0, arguments = 0, end = 0;
    /// The host's side of a transfer.
    std::byte *host = nullptr;

    bool isTransfer() const { return kind == Kind::Upload || kind == Kind::Download; }
  };
  using Operations = std::span<const Operation>;

  Batch(const GPU &gpu, const artifact::VariantT &variant, std::span<const Function> functions)
      : gpu(gpu), variant(variant), functions(functions) {}

  void addLaunch(const Command &command, Address faultWord);
  void addCopy(const Command &command);
  void addTransfer(Kind kind, const Transfer &transfer);
  void clear();

  Operations operations() const { return list; }
  bool hasTransfers() const { return stagedBytes != 0; }

  /// Equal keys mean equal work, as long as the pinned memory stays where it is.
  std::span<const uint64_t> keyOf(Operations part) const;

  // The stages of a batch, in order. They need a GPU::Scope.

  /// Returns whether the pinned memory has moved. No earlier transfer may be in flight.
  bool reserveStaging();
  void stageUploads() const;
  /// Stops at the first failure.
  Status issue(Operations part, Stream stream);
  /// Once the stream has been waited for.
  void deliverDownloads() const;

private:
  void add(Operation operation, std::span<const Address> buffers, std::span<const int64_t> sizes);
  Status issue(const Operation &operation, Stream stream);
  std::byte *stagingOf(const Operation &transfer) const {
    return staging.get() + words[transfer.end - 1];
  }

  const GPU &gpu;
  const artifact::VariantT &variant;
  std::span<const Function> functions;

  std::vector<Operation> list;
  std::vector<uint64_t> words;
  /// Where the words of the launch that is being issued lie.
  std::vector<void *> parameters;

  Owned<std::byte *> staging;
  uint64_t stagedBytes = 0, stagingBytes = 0;
};

} // namespace corbel::runtime::gpu
