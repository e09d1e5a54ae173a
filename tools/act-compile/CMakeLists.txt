act_add_tool(act-compile
  act-compile.cpp

  LINK ActCompiler ActToolCommon)
