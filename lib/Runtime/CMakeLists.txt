act_add_library(ActRuntime
  Aliasing.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaTiming.cpp
  Elements.cpp
  Evaluator.cpp
  HostDevices.cpp
  Overlap.cpp
  Plan.cpp
  Program.cpp
  Strides.cpp
  NO_LLVM
  LINK ActArtifact ${CMAKE_DL_LIBS})
