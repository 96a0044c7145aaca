# The initial cache of a wheel's build, which first says what the machine lacks for it.

block()
  file(READ ${CMAKE_CURRENT_LIST_DIR}/../debian-packages.txt text)
  string(REGEX REPLACE ".*# The compiler(.*)# Tests.*" "\\1" text "${text}")
  string(REGEX REPLACE "#[^\n]*" "" text "${text}")
  separate_arguments(wanted UNIX_COMMAND "clang-22 lld-22 ${text}")

  set(missing)
  find_program(dpkg_query dpkg-query NO_CACHE)
  find_program(clang clang++-22 NO_CACHE)
  if(dpkg_query)
    foreach(package ${wanted})
      execute_process(COMMAND ${dpkg_query} -W -f "\${db:Status-Status}" ${package}
        OUTPUT_VARIABLE status ERROR_QUIET)
      if(NOT status MATCHES "^installed")
        list(APPEND missing ${package})
      endif()
    endforeach()
  elseif(NOT clang)
    set(missing ${wanted})
  endif()
  if(missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Building Corbel needs these packages of Debian 12, or their equivalents:\n"
                        " sudo apt-get update && sudo apt-get install ${missing}\n"
                        "A wheel that is already built needs none of them.")
  endif()
endblock()

set(CMAKE_C_COMPILER clang-22 CACHE STRING "")
set(CMAKE_CXX_COMPILER clang++-22 CACHE STRING "")
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "")
set(CMAKE_EXE_LINKER_FLAGS "-fuse-ld=lld -Wl,--gc-sections" CACHE STRING "")
set(CMAKE_MODULE_LINKER_FLAGS -fuse-ld=lld CACHE STRING "")
set(CORBEL_BUILD_TESTS OFF CACHE BOOL "")
set(CORBEL_STATIC_DEPENDENCIES ON CACHE BOOL "")
