act_add_library(ActCAPIRuntime
  Call.cpp
  Runtime.cpp
  NO_LLVM
  LINK ActRuntime)

act_add_library(ActCAPICompiler
  Compiler.cpp
  NO_LLVM
  LINK ActCAPIRuntime ActCompiler)

act_add_library(ActCAPIRegistration
  Registration.cpp
  LINK ActRegistration MLIRCAPIIR)
