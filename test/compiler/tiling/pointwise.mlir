// RUN: corbel-opt %s --tile-kernels=target=x86-64-v3 | FileCheck %s

// Axes along which every access is contiguous become one, and a whole number of tiles has no masks.
// CHECK-LABEL: @flattens(%arg0: memref<?xf32>, %arg1: memref<?xf32>)
// CHECK-NOT: if [
// CHECK: math.exp
// CHECK-NOT: if [
// CHECK: return
func.func @flattens(%x: !graph.tensor<[256, 3], f32>) -> !graph.tensor<[256, 3], f32>
    attributes {tile.kind = "elementwise"} {
  %0 = graph.map exp %x : <[256, 3], f32>
  return %0 : !graph.tensor<[256, 3], f32>
}

// Only the edge of an unknown size is masked.
// CHECK-LABEL: @edge
// CHECK-SAME: tile.symbols = #graph<exprs [n]>
// CHECK: tile.store {{[^f]*}} : memref
// CHECK: tile.load %arg0[{{.*}}] if [
// CHECK: tile.store {{.*}} if [
func.func @edge(%x: !graph.tensor<[n], f32>) -> !graph.tensor<[n], f32>
    attributes {tile.kind = "elementwise"} {
  %0 = graph.map exp %x : <[n], f32>
  return %0 : !graph.tensor<[n], f32>
}

// A transposition takes square tiles, so that both loads and stores are whole vectors.
// CHECK-LABEL: @transposes
// CHECK: tile.load %arg0[{{.*}} + row<[[SIDE:[0-9]+]]> + 256 * column<[[SIDE]]>]
// CHECK: tile.store {{.*}} + 512 * row<[[SIDE]]> + column<[[SIDE]]>]
func.func @transposes(%x: !graph.tensor<[512, 256], f32>) -> !graph.tensor<[256, 512], f32>
    attributes {tile.kind = "copy"} {
  %0 = graph.view %x[i1, i0] : <[512, 256], f32> -> <[256, 512], f32>
  return %0 : !graph.tensor<[256, 512], f32>
}

// A pad guards its load, and selects the fill.
// CHECK-LABEL: @pads
// CHECK: tile.load %arg0[{{.*}}] if [
// CHECK: tile.mask
// CHECK-NEXT: arith.select
func.func @pads(%x: !graph.tensor<[253], f32>) -> !graph.tensor<[256], f32>
    attributes {tile.kind = "copy"} {
  %0 = graph.pad %x low [1] fill 2.0 : f32 : <[253], f32> -> <[256], f32>
  return %0 : !graph.tensor<[256], f32>
}

// Halves are stored as bits and computed in f32, and booleans stored in bytes.
// CHECK-LABEL: @types(%arg0: memref<?xi16>, %arg1: memref<?xi8>)
// CHECK: arith.extf
// CHECK-NEXT: arith.cmpf une, {{.*}}xf32>
// CHECK-NEXT: arith.extui
func.func @types(%x: !graph.tensor<[256], f16>) -> !graph.tensor<[256], i1>
    attributes {tile.kind = "elementwise"} {
  %0 = graph.map ne %x, %x : <[256], f16> -> i1
  return %0 : !graph.tensor<[256], i1>
}

// An empty result has no work items.
// CHECK-LABEL: @empty
// CHECK-NEXT: tile.grid [0]
// CHECK-NEXT: return
func.func @empty(%x: !graph.tensor<[n, 0], f32>) -> !graph.tensor<[n, 0], f32>
    attributes {tile.kind = "elementwise"} {
  %0 = graph.map exp %x : <[n, 0], f32>
  return %0 : !graph.tensor<[n, 0], f32>
}
