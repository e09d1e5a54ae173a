add_library(ActFakeDriver MODULE Inputs/FakeDriver.c)
target_link_libraries(ActFakeDriver PRIVATE ActOptions)
set_target_properties(ActFakeDriver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY fake-driver)

foreach(part IN ITEMS Compiler Registration Runtime)
  string(TOLOWER ${part} name)
  add_executable(act-capi-${name}-test ${name}.c)
  target_link_libraries(act-capi-${name}-test PRIVATE ActMLIROptions ActCAPI${part})
endforeach()

add_executable(act-capi-errors-test errors.c)
target_link_libraries(act-capi-errors-test PRIVATE ActCAPICompiler)
