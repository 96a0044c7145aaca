corbel_library(CorbelConstants
  Elements.cpp
  Elementwise.cpp
  Evaluate.cpp
  HostTensor.cpp
  IndexProgram.cpp
  Strided.cpp
  LINK CorbelDialects)
