corbel_runtime_tests(npu-tests
  CyclesTest.cpp DriverTest.cpp MachineTest.cpp ValuesTest.cpp ViolationsTest.cpp
  LINK CorbelNPUFile)
