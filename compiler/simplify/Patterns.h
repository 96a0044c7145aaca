// The rewrites of simplify-algebra that have files of their own.

#pragma once

#include "mlir/IR/PatternMatch.h"

namespace corbel::simplify {

/// Evaluates small constant operations, and turns constants that follow a formula into it.
void addConstantPatterns(mlir::RewritePatternSet &patterns, mlir::PatternBenefit benefit);

/// Does arithmetic, comparisons and gathers on iotas symbolically.
void addIndexPatterns(mlir::RewritePatternSet &patterns, mlir::PatternBenefit benefit);

} // namespace corbel::simplify
