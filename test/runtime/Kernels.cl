// The kernels of Kernels.c for OpenCL, in workgroups of four.

#define BUFFER(name) __global uchar *name##Base, ulong name##Offset
#define FAULT __global int *fault, ulong faultOffset
#define VIEW(type, name) __global type *name = (__global type *)(name##Base + name##Offset)

__kernel void increment(BUFFER(x), BUFFER(y), int width, FAULT) {
  VIEW(float, x);
  VIEW(float, y);
  for (int i = get_local_id(0); i < width; i += get_local_size(0))
    y[get_group_id(0) * width + i] = x[get_group_id(0) * width + i] + 1;
}

/// Each item stores what its neighbour computed, by way of local memory.
__kernel void scale(BUFFER(x), BUFFER(weights), BUFFER(y), int width, FAULT) {
  VIEW(float, x);
  VIEW(float, weights);
  VIEW(float, y);
  __local float row[4];
  if (((size_t)x | (size_t)weights | (size_t)y) % 64 != 0)
    fault[faultOffset / 4] = 1;
  row[get_local_id(0)] = x[get_global_id(0)] * weights[get_local_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  y[get_global_id(0) ^ 1] = row[get_local_id(0) ^ 1];
}

__kernel void gather(BUFFER(table), BUFFER(indices), BUFFER(y), int size, FAULT) {
  VIEW(float, table);
  VIEW(long, indices);
  VIEW(float, y);
  if (get_local_id(0) != 0)
    return;
  long index = indices[get_group_id(0)];
  if (index < 0 || index >= size)
    fault[faultOffset / 4] = index < 0 ? 1 : 2;
  else
    y[get_group_id(0)] = table[index];
}
