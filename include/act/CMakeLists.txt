add_subdirectory(Dialect/Act/IR)
add_subdirectory(Dialect/Act/Transforms)
add_subdirectory(Conversion)
add_subdirectory(Codegen)
