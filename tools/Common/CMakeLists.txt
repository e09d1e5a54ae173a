# Not act_add_library, whose precompiled MLIR headers these files do not use.
add_library(ActToolCommon STATIC
  InputFile.cpp
  Module.cpp
  Options.cpp
  OutputFiles.cpp
  Tool.cpp)
target_include_directories(ActToolCommon PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(ActToolCommon PRIVATE ACT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ActToolCommon
  PUBLIC ActArtifact LLVMSupport
  PRIVATE ActMLIROptions ActSupport)
