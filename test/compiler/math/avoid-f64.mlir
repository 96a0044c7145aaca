// RUN: corbel-opt %s --expand-math=avoid-f64 | FileCheck %s --implicit-check-not=f64 \
// RUN:     --implicit-check-not=math.tanh

// CHECK: math.sin
// CHECK-NEXT: math.cos
// CHECK-NEXT: math.powf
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
