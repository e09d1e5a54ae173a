# The plugin takes the objects of ActRegistration and of the act libraries below
# it. Its host provides MLIR and LLVM, of which a process can have only one copy.
get_property(act_libraries GLOBAL PROPERTY ACT_LIBRARIES)
set(pending ActRegistration)
set(objects)
while(pending)
  list(POP_FRONT pending library)
  if(library IN_LIST act_libraries)
    list(APPEND objects $<TARGET_OBJECTS:${library}>)
    get_target_property(dependencies ${library} LINK_LIBRARIES)
    list(APPEND pending ${dependencies})
  endif()
endwhile()

add_library(ActPlugin MODULE Plugin.cpp ${objects})
target_compile_definitions(ActPlugin PRIVATE ACT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ActPlugin PRIVATE ActMLIROptions)
# A host that lacks a symbol then refuses the plugin, and does not die in a pass.
target_link_options(ActPlugin PRIVATE LINKER:-z,now)
set_target_properties(ActPlugin PROPERTIES PREFIX "")
