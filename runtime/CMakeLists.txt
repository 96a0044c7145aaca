find_package(Threads REQUIRED)
find_program(FLATC flatc REQUIRED)
# The headers alone: the library is opened at run time.
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-ffunction-sections -fdata-sections)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/artifact/Artifact.fbs)
set(schema_header ${CMAKE_CURRENT_BINARY_DIR}/artifact/Artifact_generated.h)
add_custom_command(
  OUTPUT ${schema_header}
  COMMAND ${FLATC} --cpp --cpp-std c++17 --cpp-field-case-style lower --scoped-enums
          --gen-object-api -o ${CMAKE_CURRENT_BINARY_DIR}/artifact ${schema}
  DEPENDS ${schema})

# What writing an artifact shares with reading one.
add_library(CorbelArtifact STATIC
  ${schema_header}
  artifact/Format.cpp
  artifact/Steps.cpp
  artifact/Validate.cpp
  drivers/cpu/Features.cpp
  platform/AtomicFile.cpp
  platform/Descriptor.cpp
  platform/Memory.cpp
  platform/Resources.cpp
  support/Text.cpp)
target_precompile_headers(CorbelArtifact PRIVATE
  ${CORBEL_STANDARD_HEADERS} <runtime/artifact/Artifact_generated.h>)

# The compiler's, but defined here because the runtime's tests need it where there is no LLVM.
add_library(CorbelArtifactWriter STATIC ${PROJECT_SOURCE_DIR}/compiler/package/ArtifactWriter.cpp)
target_link_libraries(CorbelArtifactWriter PUBLIC CorbelArtifact)

add_subdirectory(drivers/npu)

# libcorbel.a. The command and the tests also reach its internals.
add_library(CorbelStatic STATIC
  $<TARGET_OBJECTS:CorbelArtifact>
  $<TARGET_OBJECTS:CorbelNPU>
  $<TARGET_OBJECTS:CorbelNPUSimulator>
  api/CAPI.cpp
  api/Generation.cpp
  artifact/ArtifactFile.cpp
  drivers/Driver.cpp
  drivers/Group.cpp
  drivers/Links.cpp
  drivers/cpu/CPUDriver.cpp
  drivers/cpu/ThreadPool.cpp
  drivers/cuda/CUDADriver.cpp
  drivers/cuda/Versions.cpp
  drivers/gpu/Batch.cpp
  drivers/gpu/Collectives.cpp
  drivers/gpu/GPU.cpp
  drivers/gpu/GraphCache.cpp
  drivers/gpu/Library.cpp
  drivers/gpu/Queue.cpp
  drivers/hip/Diagnosis.cpp
  drivers/hip/HIPDriver.cpp
  drivers/opencl/Build.cpp
  drivers/opencl/Context.cpp
  drivers/opencl/Library.cpp
  drivers/opencl/OpenCLDriver.cpp
  drivers/opencl/Program.cpp
  drivers/opencl/ProgramCache.cpp
  executor/Arena.cpp
  executor/DeviceChoice.cpp
  executor/DeviceMemory.cpp
  executor/Inputs.cpp
  executor/Interpreter.cpp
  executor/MemoryPlanner.cpp
  executor/Model.cpp
  executor/Outline.cpp
  executor/Outputs.cpp
  executor/Ranges.cpp
  executor/Session.cpp
  executor/Shapes.cpp
  executor/Signature.cpp
  executor/Variables.cpp
  executor/Workspace.cpp
  generate/Decoder.cpp
  generate/Generator.cpp
  generate/PagePool.cpp
  generate/Sampler.cpp
  generate/Stepper.cpp
  host/Function.cpp
  host/NGrams.cpp
  host/NonMaxSuppression.cpp
  host/Numerals.cpp
  host/Random.cpp
  host/Ranks.cpp
  host/Regex.cpp
  host/StringTable.cpp
  host/Strings.cpp
  platform/DeviceFile.cpp
  platform/Process.cpp
  platform/SharedObject.cpp
  platform/Thread.cpp
  platform/VendorLibrary.cpp
  support/ElementType.cpp)
add_dependencies(CorbelStatic CorbelArtifact)
target_include_directories(CorbelStatic SYSTEM PRIVATE ${OPENCL_HEADERS})
set_source_files_properties(api/CAPI.cpp PROPERTIES
  COMPILE_DEFINITIONS CORBEL_VERSION="${PROJECT_VERSION}")
# These run once for a model, and are mostly messages: size counts, and speed does not.
set_source_files_properties(
  artifact/ArtifactFile.cpp artifact/Validate.cpp drivers/opencl/Build.cpp drivers/opencl/Context.cpp
  drivers/opencl/OpenCLDriver.cpp executor/DeviceChoice.cpp executor/Model.cpp executor/Outline.cpp
  executor/Signature.cpp drivers/cuda/CUDADriver.cpp drivers/cuda/Versions.cpp drivers/gpu/GPU.cpp
  drivers/hip/Diagnosis.cpp drivers/hip/HIPDriver.cpp platform/VendorLibrary.cpp executor/Ranges.cpp
  executor/Workspace.cpp
  PROPERTIES COMPILE_OPTIONS -Os)
target_link_libraries(CorbelStatic PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
corbel_share_headers(CorbelArtifact
  CorbelArtifactWriter CorbelNPU CorbelNPUFile CorbelNPUSimulator CorbelStatic)

# libcorbel.so: the same objects, less what the C API does not reach.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/Exports.map)
add_library(CorbelShared SHARED $<TARGET_OBJECTS:CorbelStatic> $<TARGET_OBJECTS:CorbelNPUSimulator>)
target_link_libraries(CorbelShared PRIVATE CorbelNPU CorbelArtifact Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(CorbelShared PRIVATE LINKER:--version-script=${exports},--gc-sections)
set_target_properties(CorbelShared PROPERTIES
  LINKER_LANGUAGE CXX LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

set_target_properties(CorbelStatic CorbelShared PROPERTIES OUTPUT_NAME corbel)
set_target_properties(CorbelShared PROPERTIES EXPORT_NAME corbel)
set_target_properties(CorbelStatic PROPERTIES EXPORT_NAME static)
# A project in C does not link these by itself.
target_link_libraries(CorbelStatic INTERFACE $<INSTALL_INTERFACE:stdc++> $<INSTALL_INTERFACE:m>)
target_include_directories(CorbelShared INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

foreach(header corbel.h corbel.hpp)
  configure_file(include/${header} ${PROJECT_BINARY_DIR}/include/${header} COPYONLY)
endforeach()
