// Host tensors read through strides, so that transposing, slicing and broadcasting copy nothing,
// and the one loop nest that visits them.

#pragma once

#include "compiler/constants/Evaluate.h"

namespace corbel::constants {

using Sizes = llvm::SmallVector<int64_t, 6>;

/// The most elements in a row, and in a block of rows: of f32, a source and a result fit in L1.
constexpr int64_t blockElements = 4096;

/// Evenly spaced elements, at any alignment.
struct Row {
  char *data;
  int64_t stride; ///< In bytes.

  template <typename T> T get(int64_t i) const {
    T value;
    std::memcpy(&value, data + i * stride, sizeof(T));
    return value;
  }
  template <typename T> void set(int64_t i, T value) const {
    std::memcpy(data + i * stride, &value, sizeof(T));
  }
};

struct Strided {
  mlir::Type element;
  Sizes shape;
  Sizes strides; ///< In bytes.
  /// Element [0, 0, ...]. Only what `allocate` has just returned is written to.
  char *data = nullptr;
  std::shared_ptr<const void> owner;

  /// Row-major and uninitialised, or nothing if memory runs out.
  static std::optional<Strided> allocate(mlir::Type element, llvm::ArrayRef<int64_t> shape);
  /// Borrows elements that are in row-major order.
  static Strided rowMajor(mlir::Type element, llvm::ArrayRef<int64_t> shape, const char *data);

  int64_t size() const;
  bool isRowMajor() const;
  /// The elements from `start` on, `sizes` of them along each axis.
  Strided box(llvm::ArrayRef<int64_t> start, llvm::ArrayRef<int64_t> sizes) const;
  /// With a new axis, along which the elements repeat.
  Strided repeated(int64_t axis, int64_t count) const;
};

/// Calls `visit` on corresponding rows of tensors of one shape, until each element has been in one.
/// Rows come block by block, so that transposing stays within the cache.
void forEachRow(llvm::ArrayRef<Strided> tensors,
                llvm::function_ref<void(llvm::ArrayRef<Row> rows, int64_t count)> visit);

void copyRow(Row to, Row from, int64_t count, int64_t elementBytes);
void copy(const Strided &to, const Strided &from);

/// The tensor itself if it is row-major, else a copy that is.
std::optional<Strided> toRowMajor(const Strided &tensor);

} // namespace corbel::constants
