find_package(Threads REQUIRED)

add_executable(corbel-fma-peak FmaPeak.cpp)
# The peak must not depend on the build type.
target_compile_options(corbel-fma-peak PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(corbel-fma-peak PRIVATE Threads::Threads)
