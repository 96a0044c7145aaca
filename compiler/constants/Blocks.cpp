// Quantises rows of floats in blocks. A model has billions, so this is written for vectors.

#include "compiler/constants/Blocks.h"

#include "compiler/constants/Elements.h"
#include "dialects/graph/Precision.h"

#include "llvm/Support/Parallel.h"

namespace corbel::constants {
namespace {

using graph::blockSize;
using Block = std::array<float, blockSize>;

/// Calls `visit` with each block's number and elements, on all cores.
template <typename Visit> void forBlocks(const Strided &source, Visit visit) {
  constexpr int64_t run = blockElements;
  int64_t bytes = bytesPerElement(source.element);
  llvm::parallelFor(0, llvm::divideCeil(source.size(), run), [&](size_t number) {
    auto first = int64_t(number) * run;
    std::array<double, run> wide;
    size_t count = std::min(run, source.size() - first);
    load<double>(source.element, {source.data + first * bytes, bytes}, {wide.data(), count});
    for (size_t start = 0; start < count; start += blockSize) {
      Block block;
      std::copy_n(&wide[start], blockSize, block.begin());
      visit((first + start) / blockSize, block);
    }
  });
}

/// The nearest of the integers from -half to half - 1.
float nearest(float x, float half) {
  constexpr float noFraction = 0x1.8p23;
  return std::min(half - 1, std::max(-half, x)) + noFraction - noFraction;
}

/// The element of the greatest magnitude gets a code near the lowest, whose side has one more.
/// Each of some such roundings has a best scale by least squares, and the best of those is taken.
float scaleOf(const Block &block, float half) {
#pragma clang fp reassociate(on)
  float least = 0, greatest = 0, poison = 0;
  for (float x : block) {
    least = std::min(least, x);
    greatest = std::max(greatest, x);
    poison += x * 0;
  }
  float extreme = greatest > -least ? greatest : least;
  // With 8 bits, the rounding of the scale itself is as large as what a search would gain.
  if (extreme == 0 || poison != 0 || half > 8)
    return extreme / (1 - half) + poison;

  constexpr std::array stretches = {0.0F, -0.8F, -0.4F, 0.4F, 0.8F};
  float best = extreme / -half, bestFit = 0;
  for (float stretch : stretches) {
    float inverse = (half + stretch) / -extreme, cross = 0, norm = 0;
    for (float x : block) {
      // Large weights matter more than their squared error says.
      float code = nearest(x * inverse, half), weight = std::abs(x * inverse) * code;
      cross += weight * x * inverse;
      norm += weight * code;
    }
    if (cross * cross > bestFit * norm) {
      bestFit = cross * cross / norm;
      best = cross / norm / inverse;
    }
  }
  return best;
}

} // namespace

void findScales(const Strided &scales, const Strided &source, int64_t bits) {
  Row row{scales.data, sizeof(_Float16)};
  forBlocks(source, [&](int64_t number, const Block &block) {
    row.set(number, _Float16(scaleOf(block, float(1 << (bits - 1)))));
  });
}

void findCodes(const Strided &codes, const Strided &source, const Strided &scales) {
  Row row{scales.data, sizeof(_Float16)};
  auto half = float(1 << (storedBits(codes.element) - 1));
  forBlocks(source, [&](int64_t number, const Block &block) {
    float scale = row.get<_Float16>(number), inverse = scale == 0 ? 0 : 1 / scale;
    std::array<uint8_t, blockSize> own;
    std::ranges::transform(block, own.begin(),
                           [&](float x) { return uint8_t(nearest(x * inverse, half) + half); });
    std::ranges::copy(own, codes.data + number * blockSize);
  });
}

} // namespace corbel::constants
