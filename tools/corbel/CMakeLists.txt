include(GNUInstallDirs)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(CorbelTensorFiles STATIC
  tensors/Files.cpp
  tensors/Npy.cpp
  tensors/Npz.cpp
  tensors/Tensor.cpp
  tensors/TensorProto.cpp
  tensors/ValueProto.cpp)
target_link_libraries(CorbelTensorFiles PUBLIC CorbelStatic ZLIB::ZLIB)

add_executable(corbel
  Bench.cpp
  Devices.cpp
  Inputs.cpp
  Inspect.cpp
  Main.cpp
  Output.cpp
  Python.cpp
  Run.cpp
  Simulation.cpp)
target_link_libraries(corbel PRIVATE
  CorbelNPUFile CorbelTensorFiles CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS corbel)
