# What the compiler shares with the simulator: the machine and its instruction set.
add_library(CorbelNPU STATIC
  Disassembler.cpp
  Encoding.cpp
  Machine.cpp)
target_compile_options(CorbelNPU PRIVATE -Os)
target_link_libraries(CorbelNPU PUBLIC CorbelArtifact)

# Descriptions as text, which only the commands read. toml++ is used as headers alone.
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
add_library(CorbelNPUFile STATIC MachineFile.cpp)
target_compile_options(CorbelNPUFile PRIVATE -Os)
target_include_directories(CorbelNPUFile SYSTEM PRIVATE ${TOML_HEADERS})
target_link_libraries(CorbelNPUFile PUBLIC CorbelNPU)

# The driver. The machine's integers wrap, and its floats must not depend on the host's FMA.
add_library(CorbelNPUSimulator OBJECT
  ChipLinks.cpp
  NPUDriver.cpp
  Placement.cpp
  simulator/Bandwidth.cpp
  simulator/Chip.cpp
  simulator/DMA.cpp
  simulator/Diagnosis.cpp
  simulator/Engines.cpp
  simulator/Links.cpp
  simulator/Races.cpp
  simulator/Scratchpad.cpp
  simulator/Sequencer.cpp
  simulator/SystolicArray.cpp
  simulator/VectorUnit.cpp)
add_dependencies(CorbelNPUSimulator CorbelArtifact)
target_compile_options(CorbelNPUSimulator PRIVATE -Os -fwrapv -ffp-contract=off)
