act_add_tool(act-lsp-server
  act-lsp-server.cpp

  LINK ActRegistration MLIRLspServerLib)
