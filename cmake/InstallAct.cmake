# Installs the headers, the libraries, the tools and the CMake package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE
        FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN *.td
        PATTERN CMakeFiles EXCLUDE)
install(FILES LICENSE TYPE DOC)

set(runtime_libraries ActArtifact ActCAPIRuntime ActRuntime)
get_property(compiler_libraries GLOBAL PROPERTY ACT_LIBRARIES)
list(REMOVE_ITEM compiler_libraries ${runtime_libraries})

install(TARGETS ${runtime_libraries} act-compile act-lsp-server act-opt act-run
        EXPORT ActRuntimeTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${compiler_libraries} ActLLVM ActPlugin
        EXPORT ActCompilerTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Act)
install(EXPORT ActRuntimeTargets DESTINATION ${package})
install(EXPORT ActCompilerTargets DESTINATION ${package})
configure_package_config_file(cmake/ActConfig.cmake.in cmake/ActConfig.cmake
                              INSTALL_DESTINATION ${package})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/cmake/ActConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cmake/ActConfig.cmake
              ${PROJECT_BINARY_DIR}/cmake/ActConfigVersion.cmake
        DESTINATION ${package})
