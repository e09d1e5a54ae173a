act_add_library(ActRegistration
  Registration.cpp

  LINK
  ActFromLinalg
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
