act_add_tool(act-run
  act-run.cpp
  Array.cpp
  Bench.cpp
  Check.cpp
  Inputs.cpp
  Npy.cpp
  Operands.cpp
  Random.cpp
  Target.cpp
  Timing.cpp
  Traffic.cpp
  Tune.cpp

  LINK ActCompiler ActRuntime ActToolCommon)

# For the runtime's evaluator, which gives the extents of a launch's views.
target_include_directories(act-run PRIVATE ${PROJECT_SOURCE_DIR}/lib)
