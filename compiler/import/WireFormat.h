// Takes the weights out of a serialised model before protobuf sees it. Protobuf would copy them,
// and cannot parse more than 2 GB.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace corbel::importer {

/// The ModelProto in `file`, with the `raw_data` of each tensor replaced by its place in memory.
/// Packed `float_data` and `double_data` are the same bytes as `raw_data`, and become it.
std::string modelWithoutWeights(llvm::StringRef file);
/// The same for a FunctionProto.
std::string functionWithoutWeights(llvm::StringRef file);

/// The bytes that such a `raw_data` stands for.
llvm::ArrayRef<char> findWeights(llvm::StringRef rawData);

} // namespace corbel::importer
