# Python's limited API needs its headers and no library.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(ActPython MODULE
  BindCompiler.cpp
  BindFormats.cpp
  BindLauncher.cpp
  BindMemory.cpp
  BindShortcuts.cpp
  BindTools.cpp
  BindXla.cpp
  Cpu.cpp
  Description.cpp
  ElementTypes.cpp
  Launcher.cpp
  Library.cpp
  Module.cpp
  Operands.cpp
  Shortcuts.cpp
  Storage.cpp
  Support.cpp
  XlaFunctions.cpp
  XlaHandlers.cpp)
target_compile_definitions(ActPython PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_link_libraries(ActPython PRIVATE
  ActOptions ActCAPICompiler act-compile-main act-opt-main act-run-main Python::Module)

# With LLVM's symbols hidden, a process may hold another LLVM, such as Triton's.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(ActPython PRIVATE LINKER:--version-script=${exports})
set_target_properties(ActPython PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LINK_DEPENDS ${exports})

install(TARGETS ActPython LIBRARY DESTINATION act_mlir COMPONENT Python EXCLUDE_FROM_ALL)
