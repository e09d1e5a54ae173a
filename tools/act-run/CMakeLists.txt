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

  MAIN runMain
  LINK ActCompiler ActRuntime ActToolCommon)
