find_package(nlohmann_json 3.9 REQUIRED)

act_add_library(ActArtifact
  Format.cpp
  Manifest.cpp
  PendingFile.cpp
  Reader.cpp
  Verifier.cpp
  Writer.cpp
  NO_LLVM)
target_link_libraries(ActArtifact PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
