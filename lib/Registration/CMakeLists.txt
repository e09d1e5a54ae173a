act_add_library(ActRegistration
  Registration.cpp

  LINK
  ActPipelines
  MLIRArithToLLVM
  MLIRControlFlowToLLVM
  MLIRFuncInlinerExtension
  MLIRFuncToLLVM
  MLIRMathToLLVM
  MLIRMemRefToLLVM
  MLIRNVVMToLLVM
  MLIRTensorInferTypeOpInterfaceImpl
  MLIRUBToLLVM
  MLIRVectorToLLVM)
