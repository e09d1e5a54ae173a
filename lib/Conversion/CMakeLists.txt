act_add_library(ActToLinalg
  ActToLinalg/ActToLinalg.cpp

  LINK
  ActDialect
  MLIRLinalgDialect
  MLIRPass
  MLIRTransformUtils)
