// What marks the state of a training step, from the importer to the artifact.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace corbel::training {

/// The role of an argument that each session keeps from run to run. These follow all the others. A
/// result of this role is the next value of the argument that has its name.
constexpr llvm::StringLiteral ownedRole = "owned";
/// The role of a result that is the gradient for the argument of its name.
constexpr llvm::StringLiteral gradientRole = "gradient";

/// On an owned argument: the elements that it starts with, if not zeros, and whether it is a
/// parameter.
constexpr llvm::StringLiteral initialAttribute = "graph.initial",
                              trainedAttribute = "graph.trained";

/// On the module: dictionaries from a node's name to its operator, to the name of the module
/// that it was exported from, and to that of its matrix.
constexpr llvm::StringLiteral operatorsAttribute = "graph.operators",
                              modulesAttribute = "graph.modules",
                              matricesAttribute = "graph.matrices";

} // namespace corbel::training
