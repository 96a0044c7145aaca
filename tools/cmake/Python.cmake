# Sets CORBEL_PYTHON to an interpreter that has the packages which the build needs: that of .venv,
# which it brings up to date, or for a wheel the one that pip has prepared.

include_guard(GLOBAL)

if(SKBUILD)
  set(CORBEL_PYTHON ${Python_EXECUTABLE} CACHE INTERNAL "")
else()
  block()
    set(environment ${PROJECT_SOURCE_DIR}/.venv)
    set(requirements ${PROJECT_SOURCE_DIR}/tools/requirements.txt)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${requirements})
    execute_process(
      COMMAND ${PROJECT_SOURCE_DIR}/tools/devtools/environment.sh ${environment} ${requirements}
      COMMAND_ERROR_IS_FATAL ANY)
    set(CORBEL_PYTHON ${environment}/bin/python CACHE INTERNAL "")
  endblock()
endif()

# Sets `variable` to the folder of a package.
function(corbel_find_python_package name variable)
  execute_process(
    COMMAND ${CORBEL_PYTHON} -c "import importlib.util as u; print(u.find_spec('${name}').origin)"
    OUTPUT_VARIABLE file OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET file PARENT_PATH folder)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()
