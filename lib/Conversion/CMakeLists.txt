act_add_library(ActToLinalg
  ActToLinalg/ActToLinalg.cpp
  ActToLinalg/CutAtRows.cpp
  ActToLinalg/ExpandRowOps.cpp
  ActToLinalg/Quantize.cpp
  ActToLinalg/SumTerms.cpp

  LINK
  ActTransforms
  MLIRPass
  MLIRTransforms
  MLIRTransformUtils)

act_add_library(ActFromLinalg
  LinalgToAct/Expression.cpp
  LinalgToAct/LinalgToAct.cpp
  LinalgToAct/NormalForm.cpp
  LinalgToAct/Recognize.cpp
  LinalgToAct/RecognizeRows.cpp
  LinalgToAct/Rows.cpp

  LINK
  ActTransforms
  MLIRLinalgTransforms
  MLIRPass
  MLIRTransformUtils)
