// A tile's memory, and its matrices as dense arrays of the host's numbers.

#pragma once

#include "runtime/drivers/npu/simulator/Races.h"
#include "runtime/drivers/npu/simulator/Task.h"
#include "runtime/platform/Memory.h"

namespace corbel::npu {

/// What an integer type keeps of a number. A U64 is kept as its bits.
inline int64_t wrap(int64_t number, Type type) {
  int64_t unused = 64 - 8 * bytesOf(type);
  return isSigned(type) ? number << unused >> unused
                        : static_cast<int64_t>(static_cast<uint64_t>(number << unused) >> unused);
}

class Scratchpad {
public:
  explicit Scratchpad(int64_t bytes)
      : capacity(bytes), memory(platform::Mapping::allocate(bytes)) {}

  int64_t size() const { return capacity; }
  std::byte *at(int64_t address) const { return memory.bytes().data() + address; }

  /// Makes every byte 0xff: a NaN or a negative index, so that a result which depends on one shows.
  void forget() { used = 0; }

  /// Comes before any other use of a matrix. It is a violation unless all of it is there, aligned.
  void claim(const Matrix &matrix);

  void touch(RaceDetector &races, RaceDetector::Access access, Matrix matrix) const;
  bool overlap(const Matrix &first, const Matrix &second) const;

  /// Converts the elements to `type`, and lays them out in rows that are `pitch` apart.
  void read(const Matrix &matrix, float *numbers, int64_t pitch) const;
  void read(const Matrix &matrix, int64_t *numbers, Type type) const;

  /// Converts dense numbers of `type` to the elements.
  void write(const Matrix &matrix, const float *numbers);
  void write(const Matrix &matrix, const int64_t *numbers, Type type);

private:
  template <typename Number, typename Convert>
  void gather(const Matrix &matrix, Number *numbers, int64_t pitch, Convert convert) const;
  template <typename Number, typename Convert>
  void scatter(const Matrix &matrix, const Number *numbers, Convert convert);

  int64_t capacity;
  platform::Mapping memory;
  /// The bytes from here on get their 0xff when they are first claimed.
  int64_t used = 0;
};

} // namespace corbel::npu
