add_executable(corbel-fma-peak FmaPeak.cpp)
target_link_libraries(corbel-fma-peak PRIVATE CorbelPeaks)
