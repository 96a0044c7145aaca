corbel_tablegen(CorbelTrainingGenerated Passes.td Passes.h.inc "-gen-pass-decls -name Training")

corbel_library(CorbelTraining
  AddAdapters.cpp
  AddObjective.cpp
  AddOptimizer.cpp
  Differentiate.cpp
  MapGradients.cpp
  MovementGradients.cpp
  Pipeline.cpp
  ProductGradients.cpp
  Step.cpp
  SweepGradients.cpp
  WholeSequences.cpp
  LINK CorbelCompiler CorbelImport)
