add_subdirectory(Artifact)
add_subdirectory(CAPI)
add_subdirectory(Codegen)
add_subdirectory(Compiler)
add_subdirectory(Conversion)
add_subdirectory(Dialect/Act)
add_subdirectory(Outline)
add_subdirectory(Pipelines)
add_subdirectory(Registration)
add_subdirectory(Runtime)
add_subdirectory(Support)

# It collects the libraries above.
add_subdirectory(Plugin)
