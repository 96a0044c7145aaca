// Products with matrices that data chooses from a table, as in a mixture of experts.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

/// Each of the `rows`, [T, K], times the matrix of `table`, [G, K, N], that `choices`, [T], names.
/// No matrix is copied.
Tensor multiplyByChosen(Tensor rows, Tensor table, Tensor choices);

/// `matmul(a, b)` in that form, if one is a gather of matrices and the other a batch of vectors.
Tensor matchChosenProduct(Tensor a, Tensor b);

} // namespace corbel::importer
