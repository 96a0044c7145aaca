find_package(GTest REQUIRED)

corbel_executable(math-tests math/AccuracyTest.cpp math/Interpreter.cpp
  LINK CorbelMath GTest::gtest_main)
