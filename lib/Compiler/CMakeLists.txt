find_package(Threads REQUIRED)

act_add_library(ActCompiler
  Background.cpp
  BuildId.cpp
  Cache.cpp
  Compilation.cpp
  Compiler.cpp
  Emulator.cpp
  HostKernels.cpp
  HostObject.cpp
  InstructionBuilder.cpp
  Jit.cpp
  LazyKernels.cpp
  ManifestReader.cpp
  Ptx.cpp
  Yardsticks.cpp

  LINK
  ActLLVM
  ActRegistration
  ActRuntime
  ActSupport
  MLIRBuiltinToLLVMIRTranslation
  MLIRExecutionEngineUtils
  MLIRGPUToLLVMIRTranslation
  MLIRLLVMToLLVMIRTranslation
  MLIRNVVMToLLVMIRTranslation
  MLIRParser
  MLIRTargetLLVMIRExport
  Threads::Threads)

# The disk cache knows the compiler by this hash.
target_link_options(ActCompiler INTERFACE LINKER:--build-id=sha1)
