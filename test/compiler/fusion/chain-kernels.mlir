// RUN: corbel-opt %s --split-input-file --fuse --chain-kernels=target=x86-64-v3 | FileCheck %s
// RUN: corbel-opt %s --split-input-file --fuse --chain-kernels=target=x86-64-v3 --build-plan \
// RUN:   --tile-kernels=target=x86-64-v3 | FileCheck %s --check-prefix=TILES

// CHECK-LABEL: @expand_and_slide
// CHECK-NEXT: call @chain_0
// CHECK-NEXT: return
// CHECK: @chain_0{{.*}} {tile.band = [[#]] : i64, tile.kind = "convolution+depthwise"}

// The stages are gone as kernels. A worker that has run the band before keeps the shared lines.
// TILES-NOT: func.func private @{{convolution|depthwise}}
// TILES: func.func private @chain_0
// TILES: %[[BAND:.*]] = tile.scratch
// TILES: tile.follows
// TILES: tile.dot
// TILES: tile.store %{{.*}}, %[[BAND]]
// TILES: tile.load %[[BAND]]
func.func @expand_and_slide(%x: !graph.tensor<[1, 56, 56, 16], f32>, %w: !graph.tensor<[1, 1, 16, 96], f32>,
                            %f: !graph.tensor<[3, 3, 1, 96], f32>) -> !graph.tensor<[1, 56, 56, 96], f32> {
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] low [0, 0] groups 1
      : <[1, 56, 56, 16], f32>, <[1, 1, 16, 96], f32> -> <[1, 56, 56, 96], f32>
  %1 = graph.conv %0, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 96
      : <[1, 56, 56, 96], f32>, <[3, 3, 1, 96], f32> -> <[1, 56, 56, 96], f32>
  return %1 : !graph.tensor<[1, 56, 56, 96], f32>
}

// -----

// What stays in the cache anyway is left to kernels that share their work better.
// CHECK-LABEL: @small
// CHECK-NOT: @chain
func.func @small(%x: !graph.tensor<[1, 14, 14, 16], f32>, %w: !graph.tensor<[1, 1, 16, 96], f32>,
                 %f: !graph.tensor<[3, 3, 1, 96], f32>) -> !graph.tensor<[1, 14, 14, 96], f32> {
  %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] low [0, 0] groups 1
      : <[1, 14, 14, 16], f32>, <[1, 1, 16, 96], f32> -> <[1, 14, 14, 96], f32>
  %1 = graph.conv %0, %f strides [1, 1] dilations [1, 1] low [1, 1] groups 96
      : <[1, 14, 14, 96], f32>, <[3, 3, 1, 96], f32> -> <[1, 14, 14, 96], f32>
  return %1 : !graph.tensor<[1, 14, 14, 96], f32>
}

// -----

// A row of the second product needs every row of the first.
// CHECK-LABEL: @transposed
// CHECK-NOT: @chain
func.func @transposed(%x: !graph.tensor<[1024, 16], f32>, %w: !graph.tensor<[16, 1024], f32>)
    -> !graph.tensor<[1024, 16], f32> {
  %0 = graph.matmul %x, %w : <[1024, 16], f32>, <[16, 1024], f32> -> <[1024, 1024], f32>
  %1 = graph.view %0 [i1, i0] : <[1024, 1024], f32> -> <[1024, 1024], f32>
  %2 = graph.matmul %1, %x : <[1024, 1024], f32>, <[1024, 16], f32> -> <[1024, 16], f32>
  return %2 : !graph.tensor<[1024, 16], f32>
}
