add_executable(npu-tests
  CyclesTest.cpp DriverTest.cpp MachineTest.cpp ValuesTest.cpp ViolationsTest.cpp)
add_dependencies(npu-tests corbel)
target_compile_definitions(npu-tests PRIVATE CORBEL_COMMAND="$<TARGET_FILE:corbel>")
target_link_libraries(npu-tests PRIVATE
  CorbelNPUFile CorbelTestFixtures nlohmann_json::nlohmann_json)
