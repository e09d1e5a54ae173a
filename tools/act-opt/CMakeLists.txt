act_add_tool(act-opt
  act-opt.cpp

  LINK
  ActRegistration
  MLIRGPUToLLVMIRTranslation
  MLIRGPUTransforms
  MLIRLLVMToLLVMIRTranslation
  MLIRNVVMTarget
  MLIROptLib)
