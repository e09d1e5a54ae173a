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

act_add_library(ActFromLinalg
  LinalgToAct/Expression.cpp
  LinalgToAct/LinalgToAct.cpp
  LinalgToAct/NormalForm.cpp
  LinalgToAct/Recognize.cpp

  LINK
  ActDialect
  MLIRLinalgDialect
  MLIRLinalgTransforms
  MLIRPass
  MLIRTransformUtils)
