act_add_tool(act-opt
  act-opt.cpp

  MAIN optMain
  LINK
  ActRegistration
  ActSupport
  ActToolCommon
  MLIRGPUToLLVMIRTranslation
  MLIRGPUTransforms
  MLIRLLVMToLLVMIRTranslation
  MLIRNVVMTarget
  MLIROptLib)
