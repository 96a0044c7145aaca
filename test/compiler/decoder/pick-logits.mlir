// RUN: sed 's/@T/tokens<1, 1099511627776>/g' %s | corbel-opt --pick-logits | FileCheck %s

// The residual is picked where attention still needs all of it, and the bias needs no gather.
// CHECK: @generate(%[[X:[^:]*]]: {{.*}} {graph.name = "picks"}) -> !graph.tensor<[picks<0, 32>, 5], f32>
// CHECK: graph.gather %[[X]]
// CHECK: %[[MIXED:.*]] = graph.cached_attention
// CHECK: graph.gather %[[MIXED]]
// CHECK-NOT: graph.gather
// CHECK: graph.normalize {{.*}} : <[picks<0, 32>, 8], f32>
// CHECK: graph.matmul {{.*}} -> <[picks<0, 32>, 5], f32>
// CHECK-NOT: graph.gather
func.func @generate(%x: !graph.tensor<[@T, 8], f32>, %w: !graph.tensor<[8, 5], f32>,
                    %b: !graph.tensor<[5], f32>) -> !graph.tensor<[@T, 5], f32> {
  %q = graph.view %x[i0, i3] : <[@T, 8], f32> -> <[@T, 1, 1, 8], f32>
  %k = graph.view %x[i0, i2] : <[@T, 8], f32> -> <[@T, 1, 8], f32>
  %mixed = graph.cached_attention %q, %k, %k scale 1.0
      : !graph.tensor<[@T, 1, 1, 8], f32>, !graph.tensor<[@T, 1, 8], f32>, !graph.tensor<[@T, 1, 8], f32>
      -> <[@T, 1, 1, 8], f32>
  %flat = graph.view %mixed[i0, 0, 0, i1] : <[@T, 1, 1, 8], f32> -> <[@T, 8], f32>
  %sum = graph.map add %x, %flat : <[@T, 8], f32>
  %normal = graph.normalize %sum axes [1] epsilon 1.0e-5 : <[@T, 8], f32>
  %head = graph.matmul %normal, %w : <[@T, 8], f32>, <[8, 5], f32> -> <[@T, 5], f32>
  %bias = graph.view %b[i1] : <[5], f32> -> <[@T, 5], f32>
  %logits = graph.map add %head, %bias : <[@T, 5], f32>
  return %logits : !graph.tensor<[@T, 5], f32>
}
