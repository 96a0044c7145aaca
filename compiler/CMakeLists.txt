corbel_tablegen(CorbelPassesGenerated Passes.td Passes.h.inc "-gen-pass-decls -name Compiler")

add_subdirectory(constants)
add_subdirectory(import)
add_subdirectory(math)
add_subdirectory(simplify)

corbel_library(CorbelCompiler
  layout/SinkViews.cpp
  LINK CorbelDialects CorbelMath CorbelSimplify)
