find_package(GTest REQUIRED CONFIG)

add_executable(act-unit-tests
  Artifact/ArtifactTest.cpp
  Runtime/AliasingTest.cpp
  Runtime/CudaAbiTest.cpp
  Runtime/CudaTest.cpp
  Runtime/ElementsTest.cpp
  Runtime/HostDevicesTest.cpp
  Runtime/OverlapTest.cpp
  Runtime/ProgramTest.cpp
  Runtime/ThreadsTest.cpp)
target_include_directories(act-unit-tests PRIVATE . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(act-unit-tests PRIVATE
  ActOptions ActRuntime GTest::gmock GTest::gtest_main)

# Links everything statically and reads no file, so that it can be copied to a
# host that has a GPU and nothing else.
add_executable(act-execution-tests
  Execution/AccuracyTest.cpp
  Execution/BlockTest.cpp
  Execution/CombinersTest.cpp
  Execution/FusionTest.cpp
  Execution/GeneratedVjpTest.cpp
  Execution/IndexingTest.cpp
  Execution/LargeTensorTest.cpp
  Execution/LayoutTest.cpp
  Execution/LiveRowsTest.cpp
  Execution/MathTest.cpp
  Execution/NormTest.cpp
  Execution/OpsTest.cpp
  Execution/PropertyTest.cpp
  Execution/QuantizeTest.cpp
  Execution/RandomProgramTest.cpp
  Execution/ReferenceTest.cpp
  Execution/RoundingTest.cpp
  Execution/SplitTest.cpp
  Execution/SumsTest.cpp
  Execution/Support/Array.cpp
  Execution/Support/Chains.cpp
  Execution/Support/Contract.cpp
  Execution/Support/ExecutionTest.cpp
  Execution/Support/GenerateVjp.cpp
  Execution/Support/NormReference.cpp
  Execution/Support/Numbers.cpp
  Execution/Support/OpCase.cpp
  Execution/Support/Quantizer.cpp
  Execution/Support/RandomProgram.cpp
  Execution/Support/Reference.cpp
  Execution/Support/Script.cpp
  Execution/ThreadsTest.cpp
  Execution/TilingTest.cpp
  Execution/VariantsTest.cpp)
target_include_directories(act-execution-tests PRIVATE .)
target_link_libraries(act-execution-tests PRIVATE
  ActMLIROptions ActCompiler ActRegistration ActRuntime
  GTest::gmock GTest::gtest_main)
add_dependencies(act-execution-tests ActGeneratedHeaders)
