corbel_library(CorbelMath
  Conversions.cpp
  ExpandMath.cpp
  Exponentials.cpp
  Number.cpp
  Sigmoids.cpp
  Trigonometry.cpp)
