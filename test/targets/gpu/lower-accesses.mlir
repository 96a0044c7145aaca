// RUN: corbel-opt %s --gpu-lower-accesses=target=sm_86 | FileCheck %s
// RUN: not corbel-opt %s --gpu-lower-accesses=target=cpu 2>&1 | FileCheck %s --check-prefix=CPU

// CPU: needs a GPU target

!buffer = memref<?xf32>

// Buffers, sizes, and the fault word. An access is as wide as its offset proves it to be aligned.
// CHECK-LABEL: func.func @alignment(%arg0: !llvm.ptr<1>, %arg1: !llvm.ptr<1>, %arg2: i64, %arg3: !llvm.ptr<1>)
// CHECK: llvm.load {{.*}} invariant {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK-COUNT-2: llvm.load {{.*}} {alignment = 8 : i64} : !llvm.ptr<1> -> vector<2xf32>
// CHECK-COUNT-4: llvm.store {{.*}} {alignment = 4 : i64} : f32
func.func @alignment(%x: !buffer, %y: !buffer) attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = tile.load %x[4 * n + column<4>] : !buffer, vector<4xf32>
  %1 = tile.load %x[2 * n + column<4>] : !buffer, vector<4xf32>
  %2 = arith.addf %0, %1 : vector<4xf32>
  tile.store %2, %y[n + column<4>] : !buffer, vector<4xf32>
  return
}

// Only a vector that crosses the edge goes lane by lane.
// CHECK-LABEL: @edge
// CHECK: scf.if
// CHECK: llvm.store {{.*}} : vector<4xf32>
// CHECK-NEXT: } else {
// CHECK-COUNT-4: scf.if
func.func @edge(%y: !buffer) attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = arith.constant dense<1.0> : vector<4xf32>
  tile.store %0, %y[column<4>] if [n - 1 - column<4>] : !buffer, vector<4xf32>
  return
}

// An address has 32 bits, but a number that becomes data may need 64.
// CHECK-LABEL: @data
// CHECK: %[[SQUARE:.*]] = arith.muli %arg1, %arg1 : i64
// CHECK: arith.trunci %arg1 : i64 to i32
// CHECK: llvm.store %[[SQUARE]]
func.func @data(%y: memref<?xi64>) attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = tile.index [n * n] : index
  %1 = arith.index_cast %0 : index to i64
  tile.store %1, %y[n] : memref<?xi64>, i64
  return
}

// CHECK: llvm.mlir.global external @exponentials_local() {addr_space = 3 : i32, alignment = 128 : i64}
// CHECK-LABEL: @exponentials(
// CHECK: math.exp
// CHECK: llvm.nvvm.ex2.approx.ftz
// CHECK-NOT: math.exp
// CHECK: llvm.store {{.*}} !llvm.ptr<3>
// CHECK: llvm.nvvm.barrier
func.func @exponentials(%x: !buffer) {
  %local = tile.scratch : memref<4xf32>
  %0 = tile.load %x[0] : !buffer, f32
  %1 = math.exp %0 : f32
  %2 = math.exp %1 fastmath<afn> : f32
  tile.store %2, %local[0] : memref<4xf32>, f32
  tile.barrier
  return
}
