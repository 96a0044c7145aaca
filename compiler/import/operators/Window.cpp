// The geometry of a sliding window.

#include "compiler/import/operators/Window.h"

namespace corbel::importer {

/// Keeps the product of any two of a window's numbers from overflowing.
constexpr int64_t maxWindowNumber = INT32_MAX;

static Integers checked(Integers list, llvm::StringRef name, int64_t least) {
  for (int64_t entry : list)
    check(entry >= least && entry <= maxWindowNumber, "`{0}` has {1}, which is not from {2} to {3}",
          name, entry, least, maxWindowNumber);
  return list;
}

Integers kernelOf(const Node &node, Tensor weights) {
  Integers kernel;
  for (Expr size : weights.withRankAtLeast(3).shape().drop_front(2)) {
    check(size.isConstant(), "the kernel's size in {0} is not known at compile time", weights);
    kernel.push_back(size.offset());
  }
  check(!node.has("kernel_shape") || node.integers("kernel_shape") == kernel,
        "`kernel_shape` does not match the weights, {0}", weights);
  return kernel;
}

Window::Window(const Node &node, IntegersRef kernel)
    : kernel(checked(Integers(kernel), "kernel_shape", 1)),
      strides(checked(node.integers("strides", rank(), 1), "strides", 1)),
      dilations(checked(node.integers("dilations", rank(), 1), "dilations", 1)),
      autoPad(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
  Integers pads = checked(node.integers("pads", 2 * rank(), 0), "pads", 0);
  if (autoPad != "NOTSET")
    pads.assign(2 * rank(), 0);
  low.assign(pads.begin(), pads.begin() + rank());
  high.assign(pads.begin() + rank(), pads.end());
}

void Window::setPadding(size_t axis, Expr total) {
  Expr half = floorDiv(total, 2);
  low[axis] = autoPad == "SAME_UPPER" ? half : total - half;
  high[axis] = total - low[axis];
}

Window Window::over(const Node &node, Tensor input, IntegersRef kernel, bool mayBeEmpty) {
  Window window(node, kernel);
  input.withRank(int64_t(kernel.size()) + 2);
  for (auto [axis, size] : llvm::enumerate(input.shape().drop_front(2))) {
    int64_t stride = window.strides[axis], span = window.span(axis);
    Expr room = size + window.low[axis] + window.high[axis] - span;
    Expr count = floorDiv(room, stride) + 1;
    if (window.padsToSame()) {
      count = ceilDiv(size, stride);
      window.setPadding(axis, max(span - 1 - mod(size - 1, stride), 0));
    } else if (window.autoPad == "NOTSET" && node.flag("ceil_mode")) {
      // A window may overhang the end, but must not start in the padding there.
      count = min(ceilDiv(room, stride) + 1, ceilDiv(size + window.low[axis], stride));
    }
    node.builder.require(count - (mayBeEmpty ? min(size, 1) : 1),
                         "axis {0} of {1} is too small for a window of {2}", axis + 2, input, span);
    window.output.push_back(count);
  }
  return window;
}

} // namespace corbel::importer
