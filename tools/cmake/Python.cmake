# Makes sure that .venv holds the pinned Python packages, and sets CORBEL_PYTHON (its interpreter)
# and CORBEL_ONNX_PROTO_DIR (the folder of the onnx package's .proto files).

include_guard(GLOBAL)

block()
  set(environment ${PROJECT_SOURCE_DIR}/.venv)
  set(requirements ${PROJECT_SOURCE_DIR}/tools/requirements.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${requirements})

  execute_process(
    COMMAND ${PROJECT_SOURCE_DIR}/tools/devtools/environment.sh ${environment} ${requirements}
    COMMAND_ERROR_IS_FATAL ANY)
  execute_process(
    COMMAND ${environment}/bin/python -c "import sysconfig; print(sysconfig.get_path('platlib'))"
    OUTPUT_VARIABLE packages OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)

  set(CORBEL_PYTHON ${environment}/bin/python CACHE INTERNAL "")
  set(CORBEL_ONNX_PROTO_DIR ${packages}/onnx CACHE INTERNAL "")
endblock()
