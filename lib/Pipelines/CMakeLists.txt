act_add_library(ActPipelines
  Options.cpp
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
