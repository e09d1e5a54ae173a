act_add_tool(act-compile
  act-compile.cpp
  Header.cpp
  Toolkit.cpp

  MAIN compileMain
  LINK ActCompiler ActToolCommon)
