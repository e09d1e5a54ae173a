add_subdirectory(Artifact)
add_subdirectory(Runtime)
