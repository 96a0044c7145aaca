// RUN: corbel-opt %s --tile-kernels=target=opencl --gpu-distribute-tiles \
// RUN:   | awk -f %S/limits.awk | FileCheck %s

// However large the work, a workgroup fills a wave and stays within what every device has.

// CHECK: @product fits
func.func @product(%x: !graph.tensor<[4096, 4096], f32>, %w: !graph.tensor<[4096, 4096], f32>)
    -> !graph.tensor<[4096, 4096], f32> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[4096, 4096], f32>, <[4096, 4096], f32> -> <[4096, 4096], f32>
  return %0 : !graph.tensor<[4096, 4096], f32>
}

// CHECK: @doubles fits
func.func @doubles(%x: !graph.tensor<[n, 4096], f64>, %w: !graph.tensor<[4096, 4096], f64>)
    -> !graph.tensor<[n, 4096], f64> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[n, 4096], f64>, <[4096, 4096], f64> -> <[n, 4096], f64>
  return %0 : !graph.tensor<[n, 4096], f64>
}

// CHECK: @matrix_vector fits
func.func @matrix_vector(%x: !graph.tensor<[1, 4096], f32>, %w: !graph.tensor<[4096, 4096], f32>)
    -> !graph.tensor<[1, 4096], f32> attributes {tile.kind = "matmul"} {
  %0 = graph.matmul %x, %w : <[1, 4096], f32>, <[4096, 4096], f32> -> <[1, 4096], f32>
  return %0 : !graph.tensor<[1, 4096], f32>
}

// CHECK: @pointwise fits
func.func @pointwise(%x: !graph.tensor<[4096, 4096], f32>)
    -> !graph.tensor<[4096, 4096], f32> attributes {tile.kind = "elementwise"} {
  %0 = graph.map exp %x : <[4096, 4096], f32>
  return %0 : !graph.tensor<[4096, 4096], f32>
}

// CHECK: @transpose fits
func.func @transpose(%x: !graph.tensor<[4096, 4096], f32>)
    -> !graph.tensor<[4096, 4096], f32> attributes {tile.kind = "copy"} {
  %0 = graph.view %x[i1, i0] : <[4096, 4096], f32> -> <[4096, 4096], f32>
  return %0 : !graph.tensor<[4096, 4096], f32>
}

// CHECK: @along_rows fits
func.func @along_rows(%x: !graph.tensor<[n, 65536], f32>)
    -> !graph.tensor<[n], f32> attributes {tile.kind = "reduce"} {
  %0 = graph.reduce sum %x axes [1] : <[n, 65536], f32> -> <[n], f32>
  return %0 : !graph.tensor<[n], f32>
}

// CHECK: @down_columns fits
func.func @down_columns(%x: !graph.tensor<[4096, 4096], f32>)
    -> !graph.tensor<[4096], f32> attributes {tile.kind = "reduce"} {
  %0 = graph.reduce sum %x axes [0] : <[4096, 4096], f32> -> <[4096], f32>
  return %0 : !graph.tensor<[4096], f32>
}

// CHECK: @stencil fits
func.func @stencil(%x: !graph.tensor<[4096, 4096], f32>)
    -> !graph.tensor<[4096, 4096], f32> attributes {tile.kind = "window"} {
  %0 = graph.window max %x sizes [3, 1] strides [1, 1] dilations [1, 1] low [1, 0]
      : <[4096, 4096], f32> -> <[4096, 4096], f32>
  return %0 : !graph.tensor<[4096, 4096], f32>
}

// CHECK: @attention fits
func.func @attention(%x: !graph.tensor<[12, n, 64], f32>)
    -> !graph.tensor<[12, n, 64], f32> attributes {tile.kind = "attention"} {
  %0 = graph.attention %x, %x, %x scale 0.125
      : <[12, n, 64], f32>, <[12, n, 64], f32>, <[12, n, 64], f32> -> <[12, n, 64], f32>
  return %0 : !graph.tensor<[12, n, 64], f32>
}
