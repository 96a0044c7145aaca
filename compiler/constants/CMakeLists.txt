corbel_library(CorbelConstants
  BitStream.cpp
  Elements.cpp
  Elementwise.cpp
  Evaluate.cpp
  HostTensor.cpp
  IndexProgram.cpp
  Strided.cpp
  LINK CorbelDialects)
