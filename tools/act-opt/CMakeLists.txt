act_add_tool(act-opt
  act-opt.cpp
  Upstream.cpp

  MAIN optMain
  LINK
  ActRegistration
  ActSupport
  ActToolCommon
  MLIRArithValueBoundsOpInterfaceImpl
  MLIRControlFlowTransforms
  MLIRGPUToLLVMIRTranslation
  MLIRGPUTransforms
  MLIRLLVMToLLVMIRTranslation
  MLIRMLProgramTransforms
  MLIRNVVMTarget
  MLIROptLib
  MLIRTosaToArith
  MLIRTosaToLinalg
  MLIRTosaToMLProgram
  MLIRTosaToSCF
  MLIRTosaToTensor
  MLIRTransformDialectTransforms)
