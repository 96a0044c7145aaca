if(CORBEL_BUILD_COMPILER)
  corbel_executable(corbel-compile corbel-compile/Compilation.cpp
    corbel-compile/Graph.cpp corbel-compile/Hub.cpp
    corbel-compile/Main.cpp corbel-compile/Options.cpp corbel-compile/Progress.cpp
    corbel-compile/Tuner.cpp LINK CorbelTargets CorbelTraining)
  set_target_properties(corbel-compile PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  corbel_executable(corbel-import corbel-import/Main.cpp LINK CorbelImport)
  corbel_executable(corbel-opt corbel-opt/Main.cpp LINK CorbelTargets CorbelTraining)
endif()
add_subdirectory(corbel)
add_subdirectory(examples)
add_subdirectory(benchmark)
if(CORBEL_BUILD_COMPILER)
  add_subdirectory(python)
  add_subdirectory(tidy)
endif()
