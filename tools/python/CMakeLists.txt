# The Python package: assembled from links in build/python, or installed into a wheel.

include(${PROJECT_SOURCE_DIR}/tools/cmake/Python.cmake)
set(Python_EXECUTABLE ${CORBEL_PYTHON})
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later, with its headers. "
                      "On Debian: apt-get install python3-dev")
endif()
corbel_find_python_package(nanobind nanobind_folder)
corbel_find_python_package(numpy numpy_folder)
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder}/cmake NO_DEFAULT_PATH)

# With its backend in a package of its own, nanobind lets one module serve Python 3.11 and later.
nanobind_add_module(CorbelPythonModule native/Generation.cpp native/Module.cpp native/Runner.cpp
  BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11
  NB_DOMAIN corbel NOMINSIZE PROTECT_STACK NB_SUPPRESS_WARNINGS)
target_include_directories(CorbelPythonModule SYSTEM PRIVATE ${numpy_folder}/_core/include)
target_link_libraries(CorbelPythonModule PRIVATE CorbelStatic)
target_link_options(CorbelPythonModule PRIVATE LINKER:--exclude-libs,ALL)
set(package ${PROJECT_BINARY_DIR}/python/corbel)
set_target_properties(CorbelPythonModule PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_target(CorbelPython ALL)
add_dependencies(CorbelPython CorbelPythonModule corbel corbel-compile)

if(SKBUILD)
  install(TARGETS CorbelPythonModule corbel corbel-compile
    LIBRARY DESTINATION corbel COMPONENT python
    RUNTIME DESTINATION corbel/bin COMPONENT python)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/corbel corbel/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/corbel/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

# The interpreter that build/bin/corbel starts for the subcommands that are written in Python.
configure_file(corbel-python.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/corbel-python @ONLY)

# What pip would make of pyproject.toml, as far as PyTorch reads it to find its backends.
file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml backend REGEX "^corbel = .*torch")
string(REPLACE "\"" "" backend ${backend})
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\n${backend}\n")
file(WRITE ${package}.dist-info/METADATA
  "Metadata-Version: 2.1\nName: corbel\nVersion: ${PROJECT_VERSION}\n")

# Of all build folders, .venv imports from the default one.
if(PROJECT_BINARY_DIR STREQUAL ${PROJECT_SOURCE_DIR}/build)
  set(path_file ${Python_SITEARCH}/corbel.pth)
  cmake_path(RELATIVE_PATH package BASE_DIRECTORY ${Python_SITEARCH})
  cmake_path(GET package PARENT_PATH relative_folder)
  add_custom_command(OUTPUT ${path_file}
    COMMAND ${CMAKE_COMMAND} -E echo ${relative_folder} > ${path_file})
  target_sources(CorbelPython PRIVATE ${path_file})
endif()
