// A workgroup's shared memory, which notices races between one barrier and the next.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace corbel::emulator {

/// Beside each byte lie the union of the marks of the threads that read it since the last barrier,
/// and the same for writes. All threads' marks have equally many bits, so none contains another,
/// and a union has a bit outside a thread's mark exactly if some other thread is in it.
class SharedMemory {
public:
  /// A 16-bit mark, four times over, to check four bytes at once.
  using Mark = uint64_t;

  static Mark markOf(unsigned thread);
  /// For a read on behalf of a whole wave, which races with a write by any thread.
  static constexpr Mark waveMark = 0x4000'4000'4000'4000;

  /// The address that kernels see for the first byte. Not zero, which LLVM takes for null.
  static constexpr uint32_t base = 1 << 24;

  explicit SharedMemory(uint32_t size) : bytes(size), readers(size), writers(size) {}

  /// Poisons the memory for a new workgroup.
  void reset();
  void passBarrier();

  /// These throw a Fault for a race or an access out of bounds. As on a GPU, addresses wrap at 32
  /// bits.
  std::byte *read(uint32_t address, uint32_t size, Mark mark) {
    return access<false>(address - base, size, mark);
  }
  std::byte *write(uint32_t address, uint32_t size, Mark mark) {
    return access<true>(address - base, size, mark);
  }

  /// From the start of an asynchronous copy to its end, across barriers, nothing may touch its
  /// destination. It then counts as a write by its thread.
  void beginCopy(uint32_t address, uint32_t size, Mark mark);
  std::byte *endCopy(uint32_t address, uint32_t size, Mark mark);

private:
  static constexpr uint16_t inFlight = 0x8000;

  template <bool IsWrite, typename Word> bool claim(uint32_t offset, Word mark) {
    Word read, written;
    std::memcpy(&read, &readers[offset], sizeof(Word));
    std::memcpy(&written, &writers[offset], sizeof(Word));
    if ((IsWrite ? read | written : written) & ~mark)
      return false;
    Word both = (IsWrite ? written : read) | mark;
    std::memcpy(&(IsWrite ? writers : readers)[offset], &both, sizeof(Word));
    return true;
  }

  template <bool IsWrite> std::byte *access(uint32_t offset, uint32_t size, Mark mark) {
    if (uint64_t{offset} + size > bytes.size())
      reportBounds(offset, size);
    uint32_t at = offset, end = offset + size;
    for (; at + 4 <= end; at += 4)
      if (!claim<IsWrite>(at, mark))
        reportRace(at, 4, mark, IsWrite);
    for (; at < end; ++at)
      if (!claim<IsWrite>(at, static_cast<uint16_t>(mark)))
        reportRace(at, 1, mark, IsWrite);
    return &bytes[offset];
  }

  [[noreturn]] void reportBounds(uint32_t offset, uint32_t size) const;
  [[noreturn]] void reportRace(uint32_t offset, uint32_t size, Mark mark, bool isWrite) const;

  std::vector<std::byte> bytes;
  std::vector<uint16_t> readers, writers;
  unsigned copiesInFlight = 0;
};

} // namespace corbel::emulator
