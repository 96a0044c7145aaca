add_executable(npu-tests CyclesTest.cpp MachineTest.cpp ValuesTest.cpp ViolationsTest.cpp)
target_link_libraries(npu-tests PRIVATE CorbelNPUFile CorbelTestFixtures)
