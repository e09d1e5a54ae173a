# act_add_fuzzer(<name> <source> <libraries>...)
#
# Without the sanitizers it is never built, and only gives clang-tidy and editors
# the source's flags.
function(act_add_fuzzer name source)
  if(ACT_SANITIZE)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(${name} PRIVATE ActMLIROptions ${ARGN})
endfunction()

act_add_fuzzer(act-fuzz-artifact ArtifactFuzzer.cpp ActRuntime)
act_add_fuzzer(act-fuzz-npy NpyFuzzer.cpp act-run-main ActToolCommon)
act_add_fuzzer(act-fuzz-options OptionsFuzzer.cpp ActPipelines ActToolCommon)

if(NOT ACT_SANITIZE)
  return()
endif()

# Only the code that is fuzzed reports its coverage, and is optimised if it needs
# no precompiled header. The rest is built as quickly as possible.
foreach(library IN ITEMS ActArtifact ActRuntime act-fuzz-artifact)
  target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link -O1)
endforeach()
foreach(file IN ITEMS tools/act-run/Array.cpp tools/act-run/Npy.cpp tools/Common/Options.cpp
                      lib/Codegen/Select/Options.cpp lib/Pipelines/Options.cpp)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/${file}
               TARGET_DIRECTORY act-run-main ActCodegen ActPipelines ActToolCommon
               APPEND PROPERTY COMPILE_OPTIONS
               -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endforeach()
