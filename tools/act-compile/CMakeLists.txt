act_add_tool(act-compile
  act-compile.cpp

  MAIN compileMain
  LINK ActCompiler ActToolCommon)
