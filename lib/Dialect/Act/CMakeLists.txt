# Ops are defined by their formulas and formulas create ops, so IR and Scalar
# are one library.
act_add_library(ActDialect
  IR/ActDialect.cpp
  IR/Activation.cpp
  IR/ActOps.cpp
  IR/Broadcasting.cpp
  IR/Folding.cpp
  IR/KernelOps.cpp
  IR/QuantizeOps.cpp
  IR/Schedules.cpp
  IR/ShapeInference.cpp
  IR/StructureOps.cpp
  IR/Targets.cpp
  IR/Verification.cpp
  Scalar/Derivatives.cpp
  Scalar/Formulas.cpp
  Scalar/RowAlgebra.cpp
  Scalar/Scalar.cpp

  LINK
  MLIRArithDialect
  MLIRArithUtils
  MLIRDestinationStyleOpInterface
  MLIRMathDialect
  MLIRTensorDialect)

act_add_library(ActTransforms
  Transforms/CheckLimits.cpp
  Transforms/ExpandPrimitives.cpp
  Transforms/GenerateVjp.cpp
  Transforms/IndexChecks.cpp
  Transforms/InsertLaunchChecks.cpp
  Transforms/LaunchChecker.cpp
  Transforms/OpVjp.cpp

  LINK
  ActDialect
  MLIRControlFlowDialect
  MLIRFuncDialect
  MLIRLinalgDialect
  MLIRMathTransforms
  MLIRPass
  MLIRTransformUtils)
