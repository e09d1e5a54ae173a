find_package(GTest REQUIRED CONFIG)

add_executable(act-dialect-tests ShapeInferenceTest.cpp)
target_compile_definitions(act-dialect-tests PRIVATE
  FROZEN_MODULE="${PROJECT_SOURCE_DIR}/test/Dialect/Act/Compatibility/Inputs/frozen.mlir")
target_link_libraries(act-dialect-tests PRIVATE
  ActMLIROptions ActDialect MLIRFuncDialect MLIRParser
  GTest::gmock GTest::gtest_main)
add_dependencies(act-dialect-tests ActGeneratedHeaders)
