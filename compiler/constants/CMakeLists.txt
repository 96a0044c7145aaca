corbel_library(CorbelConstants
  BitStream.cpp
  Blocks.cpp
  Elements.cpp
  Elementwise.cpp
  Evaluate.cpp
  HostTensor.cpp
  IndexProgram.cpp
  MappedFile.cpp
  Strided.cpp
  LINK CorbelDialects)
