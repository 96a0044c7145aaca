// The target-neutral passes, in the order in which Pipeline.cpp runs them.

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Simplify
//===----------------------------------------------------------------------===//

//===----------------------------------------------------------------------===//
// Lay out
//===----------------------------------------------------------------------===//

def SinkViews : Pass<"sink-views", "::mlir::func::FuncOp"> {
  let summary = "Moves views past the operations that read them, until they cancel";
}

//===----------------------------------------------------------------------===//
// Math
//===----------------------------------------------------------------------===//

def ExpandMath : Pass<"expand-math"> {
  let summary = "Expands transcendentals and narrow-float conversions into arithmetic";
  let description = [{
    Rewrites `math.exp`, `log`, `powf`, `tanh`, `erf`, `sin` and `cos` of f32 and f64, and the
    conversions to and from bf16 and between f64 and f16, on scalars and vectors. What remains is
    `arith`, `math.absf`, `math.copysign` and `math.fma`, with no calls, tables or branches. The
    target may or may not fuse `math.fma`, but must not reassociate. `sin` and `cos` reduce their
    argument in f64. math/Functions.h states the error bounds.
  }];
  let options = [
    Option<"expandRounding", "rounding", "bool", "false",
           "Also expand roundeven, floor and ceil, as x86-64 needs without SSE4.1">,
    Option<"expandF16", "f16", "bool", "false",
           "Also expand conversions between f32 and f16, as x86-64 needs without F16C">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}
