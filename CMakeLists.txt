cmake_minimum_required(VERSION 3.21)
project(act VERSION 0.1.0 LANGUAGES C CXX)

option(ACT_INCLUDE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ACT_BUILD_PYTHON "Build the Python extension" ${PROJECT_IS_TOP_LEVEL})
option(ACT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "act needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_VERSION}; "
                      "set MLIR_DIR to the lib/cmake/mlir of an MLIR 22")
endif()

list(APPEND CMAKE_MODULE_PATH
     ${PROJECT_SOURCE_DIR}/cmake ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(StaticMLIR)
include(AddAct)

add_subdirectory(include/act)
add_subdirectory(lib)
add_subdirectory(tools)
if(ACT_BUILD_PYTHON)
  add_subdirectory(python/Extension)
endif()
if(ACT_INCLUDE_TESTS)
  add_subdirectory(test)
endif()
