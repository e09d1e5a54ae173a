act_add_tool(act-opt
  act-opt.cpp

  MAIN optMain
  LINK
  ActRegistration
  MLIRGPUToLLVMIRTranslation
  MLIRGPUTransforms
  MLIRLLVMToLLVMIRTranslation
  MLIRNVVMTarget
  MLIROptLib)
