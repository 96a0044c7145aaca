// DEFINE: %{unroll} = corbel-opt %s --cpu-unroll-tiles
// RUN: %{unroll}='lanes=8 instructions=x86-64-v3+vnni' | FileCheck %s --check-prefixes=CHECK,VNNI
// RUN: %{unroll}='lanes=8 instructions=x86-64-v3' | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: %{unroll}='lanes=8 instructions=x86-64-v4+bf16' | FileCheck %s --check-prefixes=CHECK,BF16

// Four steps of the depth are one load on each side.
// CHECK-LABEL: @bytes
// CHECK: tile.load %arg1[column<32>] : memref<?xi8>, vector<32xi8>
// CHECK: tile.load %arg0[column<4>] : memref<?xi8>, vector<4xi8>
// VNNI: vpdpbusd.256
// AVX2-COUNT-2: pmadd.wd
// BF16-COUNT-2: pmadd.wd
// CHECK-NOT: call_intrinsic
func.func @bytes(%a: memref<?xi8>, %w: memref<?xi8>, %y: memref<?xi32>) {
  %0 = tile.load %a[column<4>] : memref<?xi8>, vector<1x4xi8>
  %1 = tile.load %w[row<4> + 4 * column<8>] : memref<?xi8>, vector<4x8xi8>
  %zero = arith.constant dense<0> : vector<1x8xi32>
  %2 = tile.dot %0, %1, %zero as ui8, i8 : vector<1x4xi8>, vector<4x8xi8> -> vector<1x8xi32>
  tile.store %2, %y[column<8>] : memref<?xi32>, vector<1x8xi32>
  return
}

// CHECK-LABEL: @bfloats
// CHECK: tile.load %arg1[column<16>] : memref<?xi16>, vector<16xi16>
// CHECK: tile.load %arg0[column<2>] : memref<?xi16>, vector<2xi16>
// BF16: dpbf16ps.256
// AVX2-COUNT-2: math.fma
// CHECK-NOT: call_intrinsic
func.func @bfloats(%a: memref<?xi16>, %w: memref<?xi16>, %y: memref<?xf32>) {
  %0 = tile.load %a[column<2>] : memref<?xi16>, vector<1x2xi16>
  %1 = tile.load %w[row<2> + 2 * column<8>] : memref<?xi16>, vector<2x8xi16>
  %zero = arith.constant dense<0.0> : vector<1x8xf32>
  %2 = tile.dot %0, %1, %zero as bf16, bf16 : vector<1x2xi16>, vector<2x8xi16> -> vector<1x8xf32>
  tile.store %2, %y[column<8>] : memref<?xf32>, vector<1x8xf32>
  return
}
