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

corbel_tablegen(CorbelTileGenerated tile/TileOps.td
  tile/TileDialect.h.inc "-gen-dialect-decls -dialect=tile"
  tile/TileDialect.cpp.inc "-gen-dialect-defs -dialect=tile"
  tile/TileOps.h.inc -gen-op-decls
  tile/TileOps.cpp.inc -gen-op-defs)

corbel_tablegen(CorbelPlanGenerated plan/PlanOps.td
  plan/PlanDialect.h.inc "-gen-dialect-decls -dialect=plan"
  plan/PlanDialect.cpp.inc "-gen-dialect-defs -dialect=plan"
  plan/PlanTypes.h.inc "-gen-typedef-decls -typedefs-dialect=plan"
  plan/PlanTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=plan"
  plan/PlanOps.h.inc -gen-op-decls
  plan/PlanOps.cpp.inc -gen-op-defs)

corbel_library(CorbelDialects
  graph/Elements.cpp
  graph/Folders.cpp
  graph/Graph.cpp
  graph/Maps.cpp
  graph/Ports.cpp
  graph/Recurrence.cpp
  graph/Substitute.cpp
  graph/Syntax.cpp
  graph/Verifiers.cpp
  graph/Views.cpp
  plan/Plan.cpp
  symbolic/Bounds.cpp
  symbolic/Expr.cpp
  symbolic/IndexMap.cpp
  symbolic/Operations.cpp
  symbolic/Syntax.cpp
  tile/Builder.cpp
  tile/Tile.cpp)
