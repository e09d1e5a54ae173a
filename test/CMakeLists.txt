set(test_dependencies act-compile act-lsp-server act-opt act-run)
foreach(folder IN ITEMS CAPI Unit)
  add_subdirectory(${folder})
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(APPEND test_dependencies ${targets})
endforeach()

set(ACT_TEST_PYTHON "" CACHE FILEPATH
    "A Python with NumPy and mpmath for the tests (default: .venv's, else python3)")
find_program(ACT_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR}
             DOC "The lit test runner")

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
configure_file(lit.unit.cfg.py.in Unit/lit.site.cfg.py @ONLY)

add_custom_target(check-act
  COMMAND ${ACT_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR}
          --xunit-xml-output ${CMAKE_CURRENT_BINARY_DIR}/results.xml
  DEPENDS ${test_dependencies}
  COMMENT "Running the tests"
  USES_TERMINAL VERBATIM)
