set(test_dependencies ActTestInstall)
foreach(folder IN ITEMS CAPI Unit Unit/Dialect)
  add_subdirectory(${folder})
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(APPEND test_dependencies ${targets})
endforeach()

add_subdirectory(Fuzz)

# The examples are built by their tests, against this installed tree.
set(installed ${CMAKE_CURRENT_BINARY_DIR}/installed)
get_property(libraries GLOBAL PROPERTY ACT_LIBRARIES)
add_custom_target(ActTestInstall
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${installed}
  COMMAND ${CMAKE_COMMAND} -E env --unset=DESTDIR
          ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${installed}
  COMMENT "Installing for the examples"
  VERBATIM)
add_dependencies(ActTestInstall ${libraries} act-compile act-lsp-server act-opt act-run ActPlugin)

# This target is never built. It gives clang-tidy and editors the example's flags.
add_library(ActExampleFlags OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/link/lower.cpp)
target_link_libraries(ActExampleFlags PRIVATE ActMLIROptions)

set(ACT_TEST_PYTHON "" CACHE FILEPATH
    "A Python with NumPy and mpmath for the tests (default: .venv's, else python3)")
find_program(ACT_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR}
             DOC "The lit test runner")

if(ACT_SANITIZE)
  # lit.cfg.py leaves out the tests that need more.
  list(FILTER test_dependencies INCLUDE REGEX "^act-capi-|^act-unit-|^ActFakeDriver")
  list(APPEND test_dependencies act-compile act-opt act-run
       act-fuzz-artifact act-fuzz-npy act-fuzz-options)
  string(JOIN ":" sanitizer_options
    # Status 1 would pass for a refusal.
    abort_on_error=1
    # Tests ask for more memory than there is, and expect an error.
    allocator_may_return_null=1
    # MLIR's libraries are not instrumented, and would not undo these marks.
    allow_user_poisoning=0 detect_container_overflow=0)
endif()

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(lit.unit.cfg.py.in Unit/lit.site.cfg.py @ONLY)

add_custom_target(check-act
  COMMAND ${ACT_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR}
          --xunit-xml-output ${CMAKE_CURRENT_BINARY_DIR}/results.xml
  DEPENDS ${test_dependencies}
  COMMENT "Running the tests"
  USES_TERMINAL VERBATIM)
