// RUN: corbel-opt %s --expand-math | FileCheck %s --check-prefixes=CHECK,NATIVE
// RUN: corbel-opt %s --expand-math="rounding f16" | FileCheck %s --check-prefixes=CHECK,ALL

// CHECK-LABEL: @vectors
// CHECK-NOT: math.{{exp|log|tanh|erf|sin|cos|powf|roundeven}}
// CHECK: return {{.*}} : vector<2x8xf32>
func.func @vectors(%x: vector<2x8xf32>) -> vector<2x8xf32> {
  %0 = math.exp %x : vector<2x8xf32>
  %1 = math.log %0 : vector<2x8xf32>
  %2 = math.tanh %1 : vector<2x8xf32>
  %3 = math.erf %2 : vector<2x8xf32>
  %4 = math.sin %3 : vector<2x8xf32>
  %5 = math.cos %4 : vector<2x8xf32>
  %6 = math.powf %5, %x : vector<2x8xf32>
  return %6 : vector<2x8xf32>
}

// CHECK-LABEL: @rounding
// NATIVE: math.floor
// ALL-NOT: math.floor
func.func @rounding(%x: vector<4xf64>) -> vector<4xf64> {
  %0 = math.floor %x : vector<4xf64>
  return %0 : vector<4xf64>
}

// CHECK-LABEL: @bfloat16
// CHECK-NOT: arith.{{extf|truncf}}
func.func @bfloat16(%x: vector<8xbf16>) -> vector<8xbf16> {
  %0 = arith.extf %x : vector<8xbf16> to vector<8xf32>
  %1 = arith.truncf %0 : vector<8xf32> to vector<8xbf16>
  return %1 : vector<8xbf16>
}

// Few processors narrow f64 to f16 at once, so that goes through f32 even where f16 is native.
// CHECK-LABEL: @half
// CHECK: arith.truncf {{.*}} : f64 to f32
// NATIVE: arith.truncf {{.*}} : f32 to f16
// ALL-NOT: arith.truncf
func.func @half(%x: f64) -> f16 {
  %0 = arith.truncf %x : f64 to f16
  return %0 : f16
}

// Beside 1, a tiny or a huge exponential needs no second scaling.
// CHECK-LABEL: @logistic
// CHECK-NOT: arith.shrui
// CHECK: return
func.func @logistic(%x: f32) -> f32 {
  %one = arith.constant 1.0 : f32
  %0 = math.exp %x : f32
  %1 = arith.addf %0, %one : f32
  %2 = arith.divf %x, %1 : f32
  return %2 : f32
}
