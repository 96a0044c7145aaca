if(CORBEL_BUILD_COMPILER)
  corbel_executable(corbel-opt corbel-opt/Main.cpp LINK CorbelCompiler)
endif()
