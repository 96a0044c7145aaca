find_program(FLATC flatc REQUIRED)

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
  artifact/Validate.cpp
  platform/AtomicFile.cpp
  platform/Descriptor.cpp
  support/Text.cpp)

# The compiler's, but defined here because the runtime's tests need it where there is no LLVM.
add_library(CorbelArtifactWriter STATIC ${PROJECT_SOURCE_DIR}/compiler/package/ArtifactWriter.cpp)
target_link_libraries(CorbelArtifactWriter PUBLIC CorbelArtifact)
