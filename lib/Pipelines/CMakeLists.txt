act_add_library(ActPipelines
  Pipelines.cpp

  LINK
  ActCodegen
  ActToLinalg
  ActTransforms
  MLIRAffineToStandard
  MLIRArithTransforms
  MLIRConvertToLLVMPass
  MLIRGPUToNVVMTransforms
  MLIRLinalgTransforms
  MLIRMathToLibm
  MLIRMemRefTransforms
  MLIRReconcileUnrealizedCasts
  MLIRSCFToControlFlow
  MLIRTransforms)
