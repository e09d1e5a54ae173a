# Ops are defined by their formulas and formulas create ops, so IR and Scalar
# are one library.
act_add_library(ActDialect
  IR/ActDialect.cpp
  IR/Activation.cpp
  IR/ActOps.cpp
  IR/Broadcasting.cpp
  IR/Folding.cpp
  IR/Formats.cpp
  IR/KernelBody.cpp
  IR/KernelOps.cpp
  IR/QuantizeOps.cpp
  IR/Schedules.cpp
  IR/ShapeInference.cpp
  IR/StructureOps.cpp
  IR/Targets.cpp
  IR/Verification.cpp
  IR/ViewOps.cpp
  Scalar/Derivatives.cpp
  Scalar/Formulas.cpp
  Scalar/RowAlgebra.cpp
  Scalar/Scalar.cpp

  LINK
  MLIRArithDialect
  MLIRArithUtils
  MLIRDestinationStyleOpInterface
  MLIRMathDialect
  MLIRTensorDialect
  MLIRViewLikeInterface)

act_add_library(ActTransforms
  Transforms/CheckLimits.cpp
  Transforms/ExpandPrimitives.cpp
  Transforms/ExpandTiles.cpp
  Transforms/ExtentTracer.cpp
  Transforms/GenerateVjp.cpp
  Transforms/Generics.cpp
  Transforms/IndexChecks.cpp
  Transforms/InsertLaunchChecks.cpp
  Transforms/LaunchChecker.cpp
  Transforms/LinalgVjp.cpp
  Transforms/NormalizeGenerics.cpp
  Transforms/NormalizeTensorOps.cpp
  Transforms/OpVjp.cpp
  Transforms/Regions.cpp
  Transforms/ViewVjp.cpp

  LINK
  ActDialect
  MLIRControlFlowDialect
  MLIRFuncDialect
  MLIRLinalgDialect
  MLIRLinalgTransforms
  MLIRMathTransforms
  MLIRPass
  MLIRTransformUtils)
