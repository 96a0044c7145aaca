// RUN: corbel-opt %s --convert-kernels-to-llvm | FileCheck %s

// A multiply-add is fused where the processor can, and never calls libm.
// CHECK-LABEL: llvm.func @multiply_add
// CHECK-NEXT: llvm.intr.fmuladd
func.func @multiply_add(%x: vector<4xf32>) -> vector<4xf32> attributes {tile.kind = "elementwise"} {
  %0 = math.fma %x, %x, %x : vector<4xf32>
  return %0 : vector<4xf32>
}

// A float that is out of range gives some integer and not poison, as it may become an index.
// CHECK-LABEL: llvm.func @to_integer
// CHECK-NEXT: llvm.fptosi
// CHECK-NEXT: %[[SIGNED:.*]] = llvm.freeze
// CHECK-NEXT: llvm.fptoui
// CHECK-NEXT: %[[UNSIGNED:.*]] = llvm.freeze
// CHECK-NEXT: llvm.add %[[SIGNED]], %[[UNSIGNED]]
func.func @to_integer(%x: f32) -> i64 {
  %0 = arith.fptosi %x : f32 to i64
  %1 = arith.fptoui %x : f32 to i64
  %2 = arith.addi %0, %1 : i64
  return %2 : i64
}

// Loops become branches.
// CHECK-LABEL: llvm.func @loop
// CHECK: llvm.icmp "slt"
// CHECK-NEXT: llvm.cond_br
func.func @loop(%first: i64, %last: i64, %step: i64) {
  scf.for %i = %first to %last step %step : i64 {
  }
  return
}
