// RUN: corbel-opt %s | corbel-opt | FileCheck %s

// CHECK-LABEL: @work_items
func.func @work_items() {
  // CHECK: tile.grid [48, floordiv(seq, 6)] : index, index
  %panel, %row = tile.grid [48, floordiv(seq, 6)] : index, index
  // CHECK: tile.scratch : memref<96xf32>
  %scratch = tile.scratch : memref<96xf32>
  // CHECK: tile.barrier
  tile.barrier
  return
}

// CHECK-LABEL: @expressions
func.func @expressions(%i: index) {
  // CHECK: tile.index{{ ?}}[8 * %arg0 + column<8>] : vector<1x8xindex>
  %0 = tile.index [column<8> + 8 * %i] : vector<1x8xindex>
  // CHECK: tile.mask{{ ?}}[n - %arg0, row<2> - 1] : vector<2x8xi1>
  %1 = tile.mask [n - %i, row<2> - 1] : vector<2x8xi1>
  // CHECK: tile.fault 1 if %1 : vector<2x8xi1>
  tile.fault 1 if %1 : vector<2x8xi1>
  return
}

// CHECK-LABEL: @accesses
func.func @accesses(%x: memref<?xf32>, %i: index, %gathered: vector<1x8xindex>) {
  // CHECK: tile.load %arg0[%arg1 + column<8>] if [n - %arg1] : memref<?xf32>, vector<1x8xf32>
  %0 = tile.load %x[%i + column<8>] if [n - %i] : memref<?xf32>, vector<1x8xf32>
  // CHECK: tile.load %arg0[%arg2 : vector<1x8xindex>] : memref<?xf32>, vector<1x8xf32>
  %1 = tile.load %x[%gathered : vector<1x8xindex>] : memref<?xf32>, vector<1x8xf32>
  // CHECK: tile.store %0, %arg0[column<8>] : memref<?xf32>, vector<1x8xf32>
  tile.store %0, %x[column<8>] : memref<?xf32>, vector<1x8xf32>
  // CHECK: tile.prefetch %arg0[%arg1 + 64] : memref<?xf32>
  tile.prefetch %x[%i + 64] : memref<?xf32>
  return
}

// CHECK-LABEL: @arithmetic
func.func @arithmetic(%a: vector<2x4xf32>, %b: vector<4x8xf32>, %c: vector<2x8xf32>) {
  // CHECK: tile.dot %arg0, %arg1, %arg2 : vector<2x4xf32>, vector<4x8xf32> -> vector<2x8xf32>
  %0 = tile.dot %a, %b, %c : vector<2x4xf32>, vector<4x8xf32> -> vector<2x8xf32>
  // CHECK: tile.reduce addf %0 axis 1 : vector<2x8xf32> -> vector<2x1xf32>
  %1 = tile.reduce addf %0 axis 1 : vector<2x8xf32> -> vector<2x1xf32>
  return
}
