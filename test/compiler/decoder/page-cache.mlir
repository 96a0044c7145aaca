// RUN: sed 's/@T/tokens<1, 1099511627776>/g' %s | corbel-opt --page-cache=type=fp16 | FileCheck %s
// RUN: sed 's/@T/tokens<1, 1099511627776>/g' %s | corbel-opt --page-cache --fuse --build-plan --specialize-decode | FileCheck %s --check-prefix=PLAN

// CHECK: %[[KEYS:[^ ]*]]: !graph.tensor<[cache_pages{{[^>]*}}>, 2, 8, 64], f16> {graph.name = "keys.0", graph.role = "state"}
// CHECK-SAME: %[[VALUES:[^ ]*]]: !graph.tensor<[cache_pages{{[^>]*}}>, 2, 64, 8], f16>
// CHECK: %[[K:.*]] = graph.scatter %{{.*}} into %[[KEYS]][{{.*}} axes [0, 3] unique
// CHECK: %[[V:.*]] = graph.scatter %{{.*}} into %[[VALUES]][{{.*}} axes [0, 2] unique
// CHECK: graph.paged_attention %{{.*}}, %[[K]], %[[V]], {{.*}} window 9

// The cache is written in place, and runs of one token have kernels of their own.
// PLAN: %[[KEYS:.*]] = plan.input "keys.0" role "state" : {{.*}}f32>
// PLAN-NOT: plan.copy
// PLAN: plan.if <-seq
// PLAN: plan.launch @decode_scatter_{{.*}}(%[[KEYS]], {{.*}}, %[[KEYS]])
// PLAN: plan.launch @decode_paged_attention
// PLAN: else
// PLAN: plan.launch @paged_attention
// PLAN: func.func private @decode_paged_attention{{.*}} -> !graph.tensor<[batch<1, 32>, 2, 3, 8], f32>
func.func @generate(%ids: !graph.tensor<[@T], i32>, %positions: !graph.tensor<[@T], i32>,
                    %q: !graph.tensor<[@T, 2, 3, 8], f32>, %k: !graph.tensor<[@T, 2, 8], f32>)
    -> !graph.tensor<[@T, 2, 3, 8], f32> {
  %y = graph.cached_attention %q, %k, %k scale 1.0 window 9
      : !graph.tensor<[@T, 2, 3, 8], f32>, !graph.tensor<[@T, 2, 8], f32>, !graph.tensor<[@T, 2, 8], f32>
      -> <[@T, 2, 3, 8], f32>
  return %y : !graph.tensor<[@T, 2, 3, 8], f32>
}
