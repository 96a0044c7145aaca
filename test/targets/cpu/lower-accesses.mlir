// RUN: corbel-opt %s --split-input-file --cpu-lower-accesses | FileCheck %s

// A kernel loops over the items that it is given, whose numbers are row-major in the grid.
// CHECK-LABEL: @items(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64, %arg3: !llvm.ptr {llvm.noalias})
// CHECK: scf.for %[[ITEM:.*]] = %arg1 to %arg2
// CHECK: arith.remui %[[ITEM]], %c3
// CHECK: arith.divui %[[ITEM]], %c3
func.func @items() {
  %i, %j = tile.grid [5, 3] : index, index
  return
}

// -----

// A contiguous access is one instruction. Only the last buffer changes while a kernel runs.
// CHECK-LABEL: @contiguous
// CHECK: %[[X:.*]] = llvm.load %{{.*}} invariant {alignment = 4 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK: llvm.load %{{[0-9]+}} {alignment = 4 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK: llvm.store %[[X]]
func.func @contiguous(%x: memref<?xf32>, %y: memref<?xf32>) {
  %0 = tile.load %x[column<4>] : memref<?xf32>, vector<4xf32>
  %1 = tile.load %y[column<4>] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[column<4>] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// A load with a short stride is one wide load, which leaves the gaps alone, and a shuffle.
// CHECK-LABEL: @short_stride
// CHECK: llvm.intr.masked.load {{.*}} -> vector<8xf32>
// CHECK-NEXT: vector.shuffle {{.*}} [0, 2, 4, 6]
func.func @short_stride(%x: memref<?xf32>, %y: memref<?xf32>) {
  %0 = tile.load %x[2 * column<4>] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[column<4>] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// A stride of 0 or 1 chooses between an element and a vector.
// CHECK-LABEL: @open_broadcast
// CHECK: llvm.load {{.*}} -> vector<4xf32>
// CHECK: llvm.load {{.*}} -> f32
// CHECK-NOT: llvm.load
// CHECK: arith.select
func.func @open_broadcast(%x: memref<?xf32>, %y: memref<?xf32>)
    attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = tile.load %x[min(n, 1) * column<4>] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[column<4>] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// Any other access goes lane by lane.
// CHECK-LABEL: @strided
// CHECK-COUNT-4: llvm.load {{.*}} -> f32
// CHECK-COUNT-4: llvm.store {{.*}} : f32
func.func @strided(%x: memref<?xf32>, %y: memref<?xf32>) {
  %0 = tile.load %x[5 * column<4>] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[3 * column<4>] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// A condition on the whole vector chooses the address, and needs no branch.
// CHECK-LABEL: @uniform_condition
// CHECK: %[[ZEROS:.*]] = llvm.mlir.addressof @corbel.zeros
// CHECK: %[[SINK:.*]] = llvm.alloca
// CHECK: llvm.select %{{.*}}, %[[ZEROS]]
// CHECK-NEXT: llvm.load
// CHECK: llvm.select %{{.*}}, %[[SINK]]
// CHECK-NEXT: llvm.store
func.func @uniform_condition(%x: memref<?xf32>, %y: memref<?xf32>)
    attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = tile.load %x[column<4>] if [n - 4] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[column<4>] if [n - 4] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// One on the lanes is a single comparison, for a masked access.
// CHECK-LABEL: @unknown_edge
// CHECK: arith.cmpi sge, {{.*}} : vector<4xi32>
// CHECK: llvm.intr.masked.load
// CHECK: llvm.intr.masked.store
func.func @unknown_edge(%x: memref<?xf32>, %y: memref<?xf32>)
    attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = tile.load %x[column<4>] if [n - column<4>] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[column<4>] if [n - column<4>] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// At a known edge, a store is narrower instead.
// CHECK-LABEL: @known_edge
// CHECK: llvm.store {{.*}} : vector<3xf32>
func.func @known_edge(%y: memref<?xf32>) {
  %0 = tile.load %y[column<4> + 4] : memref<?xf32>, vector<4xf32>
  tile.store %0, %y[column<4>] if [2 - column<4>] : memref<?xf32>, vector<4xf32>
  return
}

// -----

// Division is a shift if it can be, and else unsigned unless an operand may be negative.
// CHECK-LABEL: @division
// CHECK: arith.shrsi
// CHECK: arith.divui
// CHECK: arith.divsi
func.func @division() attributes {tile.symbols = #graph<exprs [m, n]>} {
  %0 = tile.index [floordiv(n, 8)] : index
  %1 = tile.index [floordiv(n, 3)] : index
  %2 = tile.index [floordiv(n - m, m + 1)] : index
  return
}

// -----

// A fault in any lane stores its code.
// CHECK-LABEL: @fault
// CHECK: vector.reduction <or>
// CHECK: llvm.store %c7_i32
func.func @fault() attributes {tile.symbols = #graph<exprs [n]>} {
  %0 = tile.mask [n - column<4>] : vector<4xi1>
  tile.fault 7 if %0 : vector<4xi1>
  return
}

// -----

// A prefetch is for reading, into the second level of cache.
// CHECK-LABEL: @prefetch
// CHECK: llvm.intr.prefetch{{.*}}hint = 2 : i32, rw = 0
func.func @prefetch(%x: memref<?xf32>) {
  tile.prefetch %x[64] : memref<?xf32>
  return
}
