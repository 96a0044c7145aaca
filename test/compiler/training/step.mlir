// RUN: corbel-opt %s --add-objective | FileCheck %s --check-prefix=LOSS
// RUN: corbel-opt %s --add-objective=loss=mse --differentiate '--add-optimizer=optimizer=sgd momentum=0.5' \
// RUN:   | FileCheck %s --check-prefix=STEP
// RUN: corbel-opt %s --add-objective=loss=mse --differentiate --add-optimizer --fuse --build-plan \
// RUN:   | FileCheck %s --check-prefix=PLAN

// The labels come before the state, and are checked before the model runs.
// LOSS: {graph.name = "x"}, %{{.*}}: !graph.tensor<[n], i64> {graph.name = "labels"}, {{.*}} "w"
// LOSS-SAME: -> (!graph.tensor<[], f32> {graph.name = "loss"})
// LOSS: graph.bind {{.*}} out of range for 3 classes
// LOSS: graph.matmul

// STEP: "labels"{{.*}}"learning_rate"{{.*}}"w"{{.*}}"optimizer/steps"{{.*}}"optimizer/momentum/w"{{.*}} -> (
// STEP-SAME: "loss"{{.*}}"gradient_norm"{{.*}}"optimizer/momentum/w"{{.*}}"w"{{.*}}"optimizer/steps"

// State is written in place, and only after the checks.
// PLAN: %[[W:.*]] = plan.input "w" role "owned"
// PLAN-NOT: %[[W]]) :
// PLAN: plan.read {{.*}} learning rate is not finite
// PLAN: plan.launch @{{.*}}%[[W]], {{.*}}%[[W]]) :
// PLAN-NOT: plan.copy
func.func @main(%x: !graph.tensor<[n, 4], f32> {graph.name = "x"},
                %w: !graph.tensor<[4, 3], f32> {graph.name = "w", graph.role = "owned", graph.trained})
    -> (!graph.tensor<[n, 3], f32> {graph.name = "y"}) {
  %0 = graph.matmul %x, %w : <[n, 4], f32>, <[4, 3], f32> -> <[n, 3], f32>
  return %0 : !graph.tensor<[n, 3], f32>
}
