find_package(GTest REQUIRED CONFIG)

add_executable(act-unit-tests
  Artifact/ArtifactTest.cpp
  Runtime/AliasingTest.cpp
  Runtime/CudaTest.cpp
  Runtime/ElementsTest.cpp
  Runtime/HostDevicesTest.cpp
  Runtime/OverlapTest.cpp
  Runtime/ProgramTest.cpp)
target_include_directories(act-unit-tests PRIVATE . ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(act-unit-tests PRIVATE
  ActOptions ActRuntime GTest::gmock GTest::gtest_main)
