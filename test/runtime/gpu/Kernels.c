// The kernels of ../Kernels.c for CUDA and HIP, in workgroups of four.

#include <stdint.h>

#define GLOBAL __attribute__((address_space(1)))

#ifdef __NVPTX__
#define KERNEL __attribute__((nvptx_kernel)) void
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define GROUP __nvvm_read_ptx_sreg_ctaid_x()
#else
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define THREAD __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#endif

KERNEL increment(const GLOBAL float *x, GLOBAL float *y, int64_t width, GLOBAL int32_t *fault) {
  for (int64_t i = THREAD; i < width; i += 4)
    y[GROUP * width + i] = x[GROUP * width + i] + 1;
}

KERNEL scale(const GLOBAL float *x, const GLOBAL float *weights, GLOBAL float *y, int64_t width,
             GLOBAL int32_t *fault) {
  y[GROUP * width + THREAD] = x[GROUP * width + THREAD] * weights[THREAD];
}

KERNEL gather(const GLOBAL float *table, const GLOBAL int64_t *indices, GLOBAL float *y,
              int64_t size, GLOBAL int32_t *fault) {
  if (THREAD != 0)
    return;
  int64_t index = indices[GROUP];
  if (index < 0 || index >= size)
    *fault = index < 0 ? 1 : 2;
  else
    y[GROUP] = table[index];
}
