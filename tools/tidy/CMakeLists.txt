# Only the lint builds it, so nothing else needs Clang's headers.
add_library(tidy-own-code MODULE EXCLUDE_FROM_ALL OwnCode.cpp)
target_include_directories(tidy-own-code SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(tidy-own-code PRIVATE -O0)
