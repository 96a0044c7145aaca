corbel_tablegen(CorbelGraphGenerated graph/GraphOps.td
  graph/GraphDialect.h.inc "-gen-dialect-decls -dialect=graph"
  graph/GraphDialect.cpp.inc "-gen-dialect-defs -dialect=graph"
  graph/GraphEnums.h.inc -gen-enum-decls
  graph/GraphEnums.cpp.inc -gen-enum-defs
  graph/GraphAttributes.h.inc "-gen-attrdef-decls -attrdefs-dialect=graph"
  graph/GraphAttributes.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=graph"
  graph/GraphTypes.h.inc "-gen-typedef-decls -typedefs-dialect=graph"
  graph/GraphTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=graph"
  graph/GraphOps.h.inc -gen-op-decls
  graph/GraphOps.cpp.inc -gen-op-defs)

corbel_library(CorbelDialects
  graph/Folders.cpp
  graph/Graph.cpp
  graph/Verifiers.cpp
  graph/Views.cpp
  symbolic/Bounds.cpp
  symbolic/Expr.cpp
  symbolic/IndexMap.cpp
  symbolic/Operations.cpp
  symbolic/Syntax.cpp)
