act_add_library(ActToLinalg
  ActToLinalg/ActToLinalg.cpp
  ActToLinalg/Generics.cpp
  ActToLinalg/Quantize.cpp
  ActToLinalg/RowMeans.cpp

  LINK
  ActDialect
  MLIRLinalgDialect
  MLIRPass
  MLIRTransforms
  MLIRTransformUtils)
