# Makes a build of the runtime as cheap as it can be, for tests that need a second one. Give it as
# CMAKE_PROJECT_INCLUDE. -Xclang comes after the levels that some files ask for.
add_compile_options("SHELL:-Xclang -O0")
