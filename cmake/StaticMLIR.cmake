# Makes MLIR's imported targets link statically, so that the tools run on a GPU
# host that has no LLVM.
#
# Distributions build with LLVM_LINK_LLVM_DYLIB, which makes every static MLIR
# library depend on the shared libLLVM, and some on the shared libMLIR.

llvm_map_components_to_libnames(act_llvm_libraries
  NVPTX native OrcJIT Passes IRReader Linker BitWriter FrontendOpenMP Remarks
  SupportLSP)
add_library(ActLLVM INTERFACE)

if(NOT LLVM_LINK_LLVM_DYLIB)
  target_link_libraries(ActLLVM INTERFACE ${act_llvm_libraries})
  return()
endif()

# A project that uses the installed package has MLIR's targets as they were, and
# must not get a second LLVM.
target_link_libraries(ActLLVM INTERFACE
  "$<BUILD_INTERFACE:${act_llvm_libraries}>" $<INSTALL_INTERFACE:LLVM>)

get_property(act_mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
foreach(library IN LISTS act_mlir_libraries ITEMS MLIROptLib MLIRLspServerLib
        MLIRLspServerSupportLib MLIRExecutionEngineUtils)
  get_target_property(dependencies ${library} INTERFACE_LINK_LIBRARIES)
  if(dependencies)
    list(REMOVE_ITEM dependencies MLIR)
    list(TRANSFORM dependencies REPLACE "^LLVM$" ActLLVM)
    set_property(TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES ${dependencies})
  endif()
endforeach()

# Z3 backs only the SMT solver of Clang's static analyzer, which nothing here
# refers to. The compression libraries are taken as archives where those exist.
get_target_property(dependencies LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER dependencies EXCLUDE REGEX "z3")
find_library(ACT_STATIC_ZLIB libz.a)
find_library(ACT_STATIC_ZSTD libzstd.a)
if(ACT_STATIC_ZLIB)
  list(TRANSFORM dependencies REPLACE "^ZLIB::ZLIB$" ${ACT_STATIC_ZLIB})
endif()
if(ACT_STATIC_ZSTD)
  list(TRANSFORM dependencies REPLACE "^zstd::libzstd_shared$" ${ACT_STATIC_ZSTD})
endif()
set_property(TARGET LLVMSupport PROPERTY INTERFACE_LINK_LIBRARIES ${dependencies})
