// The kernels of the runtime's tests, built as the compiler builds its own: with no imports.

#include "runtime/drivers/cpu/KernelABI.h"

/// (x, y) [width]: y = x + INCREMENT, a row for each work item.
void increment(const CorbelKernelArguments *arguments, int64_t first, int64_t last, void *scratch) {
  const float *x = arguments->buffers[0];
  float *y = arguments->buffers[1];
  for (int64_t i = first * arguments->sizes[0]; i < last * arguments->sizes[0]; ++i)
    y[i] = x[i] + INCREMENT;
}

/// (x, weights, y) [width]: each row of x times the weights, by way of the scratch memory.
void scale(const CorbelKernelArguments *arguments, int64_t first, int64_t last, void *scratch) {
  const float *x = arguments->buffers[0];
  const float *weights = arguments->buffers[1];
  float *y = arguments->buffers[2];
  volatile float *row = scratch;
  int64_t width = arguments->sizes[0];
  if (((uintptr_t)x | (uintptr_t)weights | (uintptr_t)scratch) % 64 != 0)
    *arguments->fault = 1;
  for (int64_t item = first; item < last; ++item) {
    for (int64_t i = 0; i < width; ++i)
      row[i] = x[item * width + i] * weights[i];
    for (int64_t i = 0; i < width; ++i)
      y[item * width + i] = row[i];
  }
}

/// (table, indices, y) [size]: y = table[indices]. Fault 1 is a negative index, 2 a large one.
void gather(const CorbelKernelArguments *arguments, int64_t first, int64_t last, void *scratch) {
  const float *table = arguments->buffers[0];
  const int64_t *indices = arguments->buffers[1];
  float *y = arguments->buffers[2];
  for (int64_t i = first; i < last; ++i) {
    if (indices[i] < 0 || indices[i] >= arguments->sizes[0])
      *arguments->fault = indices[i] < 0 ? 1 : 2;
    else
      y[i] = table[indices[i]];
  }
}
