# Makes a build of the runtime as cheap as it can be, for tests that need a second one. Give it as
# CMAKE_PROJECT_INCLUDE.

# -Xclang, to come after the levels that some files ask for. What their flags change is code
# generation, so all can share one precompiled header.
add_compile_options("SHELL:-Xclang -O0" "SHELL:-Xclang -fno-validate-pch")

function(corbel_precompile_standard_headers)
  target_precompile_headers(CorbelArtifact PRIVATE
    <algorithm> <chrono> <filesystem> <functional> <map> <memory> <mutex> <ranges> <sstream> <thread>
    <unordered_map> <variant> <runtime/artifact/Artifact_generated.h>)
  foreach(target CorbelStatic CorbelNPU CorbelNPUSimulator CorbelTensorFiles corbel)
    target_precompile_headers(${target} REUSE_FROM CorbelArtifact)
  endforeach()
endfunction()
cmake_language(DEFER CALL corbel_precompile_standard_headers)
