# Parsing headers is most of the time of compiling a file, and of linting it. So each family of
# targets shares one precompiled header.

# corbel_share_headers(OWNER TARGET...)
function(corbel_share_headers owner)
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endforeach()
  # Within a family, flags differ only in what code is generated: -Os, -fPIE or -fwrapv.
  foreach(target ${owner} ${ARGN})
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-validate-pch>")
  endforeach()
endfunction()

set(CORBEL_STANDARD_HEADERS
  <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional>
  <ranges> <set> <span> <sstream> <thread> <unordered_map> <variant>)
