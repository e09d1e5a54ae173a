find_package(Threads REQUIRED)

act_add_library(ActRuntime
  Aliasing.cpp
  CudaContext.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  CudaKernels.cpp
  CudaTiming.cpp
  Elements.cpp
  Evaluator.cpp
  HostDevices.cpp
  Overlap.cpp
  Plan.cpp
  Program.cpp
  Strides.cpp
  ThreadPool.cpp
  Threads.cpp
  NO_LLVM
  LINK ActArtifact Threads::Threads ${CMAKE_DL_LIBS})
