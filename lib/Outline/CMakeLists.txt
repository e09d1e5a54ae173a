act_add_library(ActOutline
  Extraction.cpp
  OutlineRegions.cpp
  Partition.cpp
  Reorder.cpp
  Roles.cpp
  Trial.cpp

  LINK
  ActPipelines
  MLIRParser)
