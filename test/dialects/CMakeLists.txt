find_package(GTest REQUIRED)

corbel_executable(symbolic-tests symbolic/ExprTest.cpp symbolic/IndexMapTest.cpp
  LINK CorbelDialects GTest::gtest_main)
