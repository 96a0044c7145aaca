corbel_tablegen(CorbelPassesGenerated Passes.td Passes.h.inc "-gen-pass-decls -name Compiler")

add_subdirectory(constants)
add_subdirectory(import)
add_subdirectory(math)
add_subdirectory(simplify)

corbel_library(CorbelCompiler
  Pipeline.cpp
  Schedule.cpp
  Target.cpp
  constants/Weights.cpp
  fusion/Calls.cpp
  fusion/Chain.cpp
  fusion/ChainKernels.cpp
  fusion/Fuse.cpp
  fusion/Groups.cpp
  fusion/KernelParts.cpp
  layout/GroupNorm.cpp
  layout/PackOperands.cpp
  layout/Panels.cpp
  layout/PlaceParts.cpp
  layout/Product.cpp
  layout/ReduceThinProducts.cpp
  layout/SinkViews.cpp
  layout/SplitProducts.cpp
  layout/SplitScans.cpp
  layout/StorePadding.cpp
  layout/UseWinograd.cpp
  layout/WidenProducts.cpp
  package/Packager.cpp
  package/PlanWriter.cpp
  package/ShapeProgram.cpp
  package/SplitWeights.cpp
  parallel/ShardTensors.cpp
  parallel/Shards.cpp
  planning/BuildPlan.cpp
  precision/Choices.cpp
  precision/Estimates.cpp
  precision/NarrowFloats.cpp
  quantization/Decoding.cpp
  quantization/KeepQuantized.cpp
  quantization/RecognizeQuantizedProducts.cpp
  tiling/Attention.cpp
  tiling/Distributor.cpp
  tiling/Elementwise.cpp
  tiling/Emitter.cpp
  tiling/Kernel.cpp
  tiling/LinearCodes.cpp
  tiling/PlainAnchors.cpp
  tiling/TileAttention.cpp
  tiling/TileChain.cpp
  tiling/TileDecodedProduct.cpp
  tiling/TileFlashAttention.cpp
  tiling/TileKernels.cpp
  tiling/TilePacked.cpp
  tiling/TilePointwise.cpp
  tiling/TileProduct.cpp
  tiling/TileRecurrence.cpp
  tiling/TileScan.cpp
  tiling/TileScatter.cpp
  tiling/TileSorts.cpp
  tiling/TileSweeps.cpp
  tiling/TileTransform.cpp
  LINK CorbelArtifactWriter CorbelConstants CorbelDialects CorbelMath CorbelSimplify)
set_source_files_properties(package/Packager.cpp PROPERTIES
  COMPILE_DEFINITIONS CORBEL_VERSION="${PROJECT_VERSION}")
