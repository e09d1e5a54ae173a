include_directories(.)

act_add_library(ActGenerics
  Generics.cpp

  LINK
  ActDialect
  MLIRLinalgDialect)

act_add_library(ActToLinalg
  ActToLinalg/ActToLinalg.cpp
  ActToLinalg/Quantize.cpp
  ActToLinalg/RowMeans.cpp
  ActToLinalg/SumTerms.cpp

  LINK
  ActGenerics
  MLIRPass
  MLIRTransforms
  MLIRTransformUtils)

act_add_library(ActFromLinalg
  LinalgToAct/Expression.cpp
  LinalgToAct/LinalgToAct.cpp
  LinalgToAct/NormalForm.cpp
  LinalgToAct/Recognize.cpp

  LINK
  ActGenerics
  MLIRLinalgTransforms
  MLIRPass
  MLIRTransformUtils)
