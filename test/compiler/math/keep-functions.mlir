// RUN: corbel-opt %s --expand-math="keep-functions f16" | FileCheck %s

// CHECK-LABEL: @functions
// CHECK-NEXT: math.exp
// CHECK-NEXT: math.log
// CHECK-NEXT: math.tanh
// CHECK-NEXT: math.erf
// CHECK-NEXT: math.sin
// CHECK-NEXT: math.cos
// CHECK-NEXT: math.powf
// CHECK-NEXT: return
func.func @functions(%x: vector<4xf32>) -> vector<4xf32> {
  %0 = math.exp %x : vector<4xf32>
  %1 = math.log %0 : vector<4xf32>
  %2 = math.tanh %1 : vector<4xf32>
  %3 = math.erf %2 : vector<4xf32>
  %4 = math.sin %3 : vector<4xf32>
  %5 = math.cos %4 : vector<4xf32>
  %6 = math.powf %5, %x : vector<4xf32>
  return %6 : vector<4xf32>
}

// Conversions are still expanded.
// CHECK-LABEL: @conversions
// CHECK-NOT: arith.{{extf|truncf}}
// CHECK: return
func.func @conversions(%x: vector<4xf16>) -> vector<4xbf16> {
  %0 = arith.extf %x : vector<4xf16> to vector<4xf32>
  %1 = arith.truncf %0 : vector<4xf32> to vector<4xbf16>
  return %1 : vector<4xbf16>
}
