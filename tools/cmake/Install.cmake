# What `cmake --install` and CPack deliver, in three components: the runtime, what building against
# it needs, and the commands.

include(CMakePackageConfigHelpers)

install(TARGETS CorbelShared CorbelStatic EXPORT CorbelTargets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES runtime/include/corbel.h runtime/include/corbel.hpp
  TYPE INCLUDE COMPONENT development)
install(TARGETS corbel COMPONENT commands)
if(CORBEL_BUILD_COMPILER)
  install(TARGETS corbel-compile COMPONENT commands)
endif()

block()
  set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/Corbel)
  set(made ${PROJECT_BINARY_DIR}/package)
  configure_package_config_file(tools/cmake/CorbelConfig.cmake.in ${made}/CorbelConfig.cmake
    INSTALL_DESTINATION ${folder} PATH_VARS CMAKE_INSTALL_BINDIR)
  # A program keeps working with every later release.
  write_basic_package_version_file(${made}/CorbelConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(EXPORT CorbelTargets NAMESPACE Corbel:: DESTINATION ${folder} COMPONENT development)
  install(FILES ${made}/CorbelConfig.cmake ${made}/CorbelConfigVersion.cmake
    DESTINATION ${folder} COMPONENT development)

  # Relative to the file, so that the installation can be moved.
  foreach(name LIBDIR INCLUDEDIR)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${name}
      BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE ${name})
  endforeach()
  configure_file(tools/cmake/corbel.pc.in ${made}/corbel.pc @ONLY)
  install(FILES ${made}/corbel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT development)
endblock()

set(runtime_package libcorbel${PROJECT_VERSION_MAJOR})
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Corbel maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/package)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME ${runtime_package})
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The library that runs Corbel's artifacts.")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libcorbel-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "${runtime_package} (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The headers, the static library and the CMake package.")
set(CPACK_DEBIAN_COMMANDS_PACKAGE_NAME corbel)
set(CPACK_DEBIAN_COMMANDS_PACKAGE_DEPENDS zlib1g)
set(CPACK_DEBIAN_COMMANDS_DESCRIPTION "The corbel command.")
include(CPack)
