include(${PROJECT_SOURCE_DIR}/tools/cmake/Python.cmake)
corbel_find_python_package(onnx CORBEL_ONNX_PROTO_DIR)
find_package(ICU REQUIRED COMPONENTS uc data)
find_package(Protobuf REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/onnx-ml.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=lite:${CMAKE_CURRENT_BINARY_DIR} -I${CORBEL_ONNX_PROTO_DIR}
          onnx-ml.proto
  DEPENDS ${CORBEL_ONNX_PROTO_DIR}/onnx-ml.proto)
add_custom_command(
  OUTPUT Schemas.inc
  COMMAND ${CORBEL_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/list_schemas.py Schemas.inc
  DEPENDS list_schemas.py ${PROJECT_SOURCE_DIR}/tools/requirements.txt)
add_custom_target(CorbelONNXGenerated DEPENDS ${generated}.h Schemas.inc)
add_dependencies(CorbelGenerated CorbelONNXGenerated)

add_library(CorbelONNX STATIC ${generated}.cc)
add_dependencies(CorbelONNX CorbelONNXGenerated)
target_compile_options(CorbelONNX PRIVATE -w -O1)
target_link_libraries(CorbelONNX PUBLIC protobuf::libprotobuf-lite)

corbel_library(CorbelImport
  Body.cpp
  Builder.cpp
  Checks.cpp
  Cut.cpp
  Datum.cpp
  ElementTypes.cpp
  Experts.cpp
  Flow.cpp
  Gather.cpp
  Import.cpp
  KnownValues.cpp
  ModelFile.cpp
  Node.cpp
  Parameters.cpp
  Recurrence.cpp
  Registry.cpp
  Repeat.cpp
  Scan.cpp
  Scatter.cpp
  Schedule.cpp
  Schemas.cpp
  Scope.cpp
  Sequence.cpp
  Signature.cpp
  Sort.cpp
  StoredTensors.cpp
  Survey.cpp
  Tensor.cpp
  WireFormat.cpp
  decoder/Architectures.cpp
  decoder/Checkpoint.cpp
  decoder/Companions.cpp
  decoder/Config.cpp
  decoder/ImportDecoder.cpp
  decoder/ONNXDecoder.cpp
  decoder/Rotary.cpp
  operators/Activations.cpp
  operators/Arithmetic.cpp
  operators/Attention.cpp
  operators/Casts.cpp
  operators/Containers.cpp
  operators/ControlFlow.cpp
  operators/Convolutions.cpp
  operators/Cumulative.cpp
  operators/Detection.cpp
  operators/Determinant.cpp
  operators/Einsum.cpp
  operators/Fourier.cpp
  operators/FourierTransform.cpp
  operators/GGUF.cpp
  operators/Generators.cpp
  operators/GivenAxes.cpp
  operators/Indexing.cpp
  operators/LinearAttention.cpp
  operators/Losses.cpp
  operators/MicrosoftAttention.cpp
  operators/MicrosoftFusions.cpp
  operators/MicrosoftNormalizations.cpp
  operators/Normalizations.cpp
  operators/Packing.cpp
  operators/Pools.cpp
  operators/Products.cpp
  operators/Quantization.cpp
  operators/Random.cpp
  operators/QuantizedOperators.cpp
  operators/QuantizedWeights.cpp
  operators/Recurrent.cpp
  operators/Reductions.cpp
  operators/Regex.cpp
  operators/Regions.cpp
  operators/Reshaping.cpp
  operators/ResizeAxes.cpp
  operators/Resizing.cpp
  operators/Retired.cpp
  operators/Sampling.cpp
  operators/Scattering.cpp
  operators/Selection.cpp
  operators/Slicing.cpp
  operators/Strings.cpp
  operators/Trigonometry.cpp
  operators/Window.cpp
  LINK CorbelArtifact CorbelConstants CorbelDialects CorbelONNX ICU::uc ICU::data)
