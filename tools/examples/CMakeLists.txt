add_executable(corbel-example-run run.c)
target_link_libraries(corbel-example-run PRIVATE CorbelShared)
set_target_properties(corbel-example-run PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(corbel-example-run PRIVATE -pedantic-errors)
