act_add_library(ActSupport
  Source.cpp

  LINK MLIRParser)
