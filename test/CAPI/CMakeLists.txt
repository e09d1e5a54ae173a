add_library(ActFakeDriver MODULE Inputs/FakeDriver.c)
target_link_libraries(ActFakeDriver PRIVATE ActOptions)
set_target_properties(ActFakeDriver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY fake-driver)

add_library(ActFailingDisk MODULE Inputs/FailingDisk.c)
target_link_libraries(ActFailingDisk PRIVATE ActOptions)
set_target_properties(ActFailingDisk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(part IN ITEMS Compiler Registration Runtime)
  string(TOLOWER ${part} name)
  add_executable(act-capi-${name}-test ${name}.c)
  target_link_libraries(act-capi-${name}-test PRIVATE ActMLIROptions ActCAPI${part})
endforeach()

foreach(name IN ITEMS errors faults threads)
  add_executable(act-capi-${name}-test ${name}.c)
  target_link_libraries(act-capi-${name}-test PRIVATE ActCAPICompiler)
endforeach()
target_link_libraries(act-capi-faults-test PRIVATE ${CMAKE_DL_LIBS})
