# Helpers that give every target of the project the same flags.

add_library(ActOptions INTERFACE)
target_include_directories(ActOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(ActOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -fno-exceptions
  -ffunction-sections -fdata-sections
  $<$<BOOL:${ACT_WARNINGS_AS_ERRORS}>:-Werror>
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
target_link_options(ActOptions INTERFACE LINKER:--gc-sections)

# What a target needs on top of that to include MLIR and generated headers.
add_library(ActMLIROptions INTERFACE)
target_include_directories(ActMLIROptions SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
target_link_libraries(ActMLIROptions INTERFACE ActOptions)

# Parsing MLIR's core headers takes most of a translation unit's time, so they
# are precompiled once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(ActPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(ActPrecompiled PRIVATE ActMLIROptions)
target_precompile_headers(ActPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>)

# act_add_library(<name> <sources>... [NO_LLVM] [LINK <libraries>...])
#
# A NO_LLVM library cannot even include LLVM's headers.
function(act_add_library name)
  cmake_parse_arguments(ARG "NO_LLVM" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  set_property(GLOBAL APPEND PROPERTY ACT_LIBRARIES ${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  if(ARG_NO_LLVM)
    target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:ActOptions>)
  else()
    target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:ActMLIROptions>)
    target_precompile_headers(${name} REUSE_FROM ActPrecompiled)
    add_dependencies(${name} ActGeneratedHeaders)
  endif()
endfunction()

# act_add_tool(<name> <sources>... [MAIN <function>] LINK <libraries>...)
#
# With MAIN, the sources are the library <name>-main, and the executable calls
# that function of tools/Common/Mains.h.
function(act_add_tool name)
  cmake_parse_arguments(ARG "" "MAIN" "LINK" ${ARGN})
  if(ARG_MAIN)
    set(target ${name}-main)
    add_library(${target} STATIC ${ARG_UNPARSED_ARGUMENTS})
    target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/tools)
    configure_file(${PROJECT_SOURCE_DIR}/tools/Common/Main.cpp.in Main.cpp @ONLY)
    add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/Main.cpp)
    target_link_libraries(${name} PRIVATE ActOptions ${target})
  else()
    set(target ${name})
    add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(${target} PRIVATE ActMLIROptions ${ARG_LINK})
  add_dependencies(${target} ActGeneratedHeaders)
endfunction()

add_custom_target(ActGeneratedHeaders)

# act_tablegen(<file.td> <output> <flags> [<output> <flags>]...)
function(act_tablegen definitions)
  set(LLVM_TARGET_DEFINITIONS ${definitions})
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    mlir_tablegen(${output} ${flags}
      EXTRA_INCLUDES ${MLIR_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/include)
  endwhile()
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${definitions})
  string(MAKE_C_IDENTIFIER ${path} target)
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(ActGeneratedHeaders ${target})
endfunction()
