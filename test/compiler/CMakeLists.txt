find_package(GTest REQUIRED)

corbel_executable(math-tests math/AccuracyTest.cpp math/Interpreter.cpp
  LINK CorbelMath GTest::gtest_main)

corbel_executable(simplify-tests constants/EvaluateTest.cpp simplify/EquivalenceTest.cpp
  LINK CorbelSimplify GTest::gtest_main)
