// RUN: corbel-opt %s --cpu-unroll-tiles='lanes=8 vnni' | FileCheck %s --check-prefixes=CHECK,VNNI
// RUN: corbel-opt %s --cpu-unroll-tiles=lanes=8 | FileCheck %s --check-prefixes=CHECK,AVX2

// Four steps of the depth are one load on each side.
// CHECK: tile.load %arg1[column<32>] : memref<?xi8>, vector<32xi8>
// CHECK: tile.load %arg0[column<4>] : memref<?xi8>, vector<4xi8>
// VNNI: vpdpbusd.256
// AVX2-COUNT-2: pmadd.wd
// CHECK-NOT: call_intrinsic
func.func @dot(%a: memref<?xi8>, %w: memref<?xi8>, %y: memref<?xi32>) {
  %0 = tile.load %a[column<4>] : memref<?xi8>, vector<1x4xi8>
  %1 = tile.load %w[row<4> + 4 * column<8>] : memref<?xi8>, vector<4x8xi8>
  %zero = arith.constant dense<0> : vector<1x8xi32>
  %2 = tile.dot %0, %1, %zero as ui8, i8 : vector<1x4xi8>, vector<4x8xi8> -> vector<1x8xi32>
  tile.store %2, %y[column<8>] : memref<?xi32>, vector<1x8xi32>
  return
}
