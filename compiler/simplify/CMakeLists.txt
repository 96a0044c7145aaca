corbel_library(CorbelSimplify
  Access.cpp
  Analysis.cpp
  Decompose.cpp
  FoldConstants.cpp
  FoldIndices.cpp
  FoldIntoWeights.cpp
  MergeProducts.cpp
  RecognizeAttention.cpp
  RecognizeNorms.cpp
  ReduceStrength.cpp
  Simplify.cpp
  SimplifyAlgebra.cpp
  LINK CorbelConstants CorbelDialects)
