find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
# The header alone: the library is opened at run time.
find_path(ZLIB_HEADERS zlib.h REQUIRED)

add_library(CorbelTensorFiles STATIC
  tensors/Files.cpp
  tensors/Npy.cpp
  tensors/Npz.cpp
  tensors/Tensor.cpp
  tensors/TensorProto.cpp
  tensors/ValueProto.cpp)
target_include_directories(CorbelTensorFiles SYSTEM PRIVATE ${ZLIB_HEADERS})
target_link_libraries(CorbelTensorFiles PUBLIC CorbelStatic)
corbel_share_headers(CorbelArtifact CorbelTensorFiles)

add_library(CorbelPeaks STATIC Peaks.cpp)
# The peaks must not depend on the build type.
target_compile_options(CorbelPeaks PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(CorbelPeaks PUBLIC CorbelStatic)

add_executable(corbel
  Bench.cpp
  Devices.cpp
  Diagram.cpp
  Footprint.cpp
  Generate.cpp
  HostSteps.cpp
  Inputs.cpp
  Inspect.cpp
  Main.cpp
  MemoryMap.cpp
  Output.cpp
  Profile.cpp
  Python.cpp
  Roofline.cpp
  Run.cpp
  Simulation.cpp
  Sizes.cpp
  Svg.cpp)
target_link_libraries(corbel PRIVATE
  CorbelNPUFile CorbelPeaks CorbelTensorFiles CLI11::CLI11 nlohmann_json::nlohmann_json)
target_precompile_headers(corbel PRIVATE
  ${CORBEL_STANDARD_HEADERS} <nlohmann/json.hpp> <runtime/artifact/Artifact_generated.h>)
