corbel_library(CorbelMath
  Conversions.cpp
  ExpandMath.cpp
  Exponentials.cpp
  Minifloats.cpp
  Number.cpp
  Sigmoids.cpp
  Trigonometry.cpp
  LINK CorbelDialects)
