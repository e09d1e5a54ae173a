# Builds everything with the address and undefined-behaviour sanitizers, and with
# the assertions of MLIR's headers and of the C++ library. MLIR's and LLVM's own
# libraries stay as they were installed.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "ACT_SANITIZE needs Clang, for libFuzzer")
endif()

add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
  -gline-tables-only -UNDEBUG
  # This check reads a tag before each callee, which JIT-compiled code lacks.
  -fno-sanitize=function
  # A call in place of each inline check makes the build much shorter.
  -fsanitize-address-outline-instrumentation)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)
