# A CUDA program that calls a kernel compiled at build time. It links no LLVM.

cmake_minimum_required(VERSION 3.21)
project(ahead-of-time LANGUAGES C CXX)

find_package(Act 0.1 REQUIRED COMPONENTS Runtime)
find_package(CUDAToolkit REQUIRED)

set(CHIP sm_80 CACHE STRING "The chip to compile for; later ones use the PTX")

add_custom_command(OUTPUT kernels.h
  COMMAND act-compile ${PROJECT_SOURCE_DIR}/kernels.mlir -o kernels.h
          --emit=header --options chip=${CHIP} --machine-code=${CHIP}
  DEPENDS kernels.mlir act-compile
  VERBATIM)

add_executable(swiglu swiglu.c Timing.c kernels.h)
target_include_directories(swiglu PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(swiglu PRIVATE ActCAPIRuntime CUDA::cudart_static m)
