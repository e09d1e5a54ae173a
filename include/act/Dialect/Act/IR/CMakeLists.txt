act_tablegen(ActOps.td
  ActAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=act"
  ActAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=act"
  ActDialect.cpp.inc "-gen-dialect-defs -dialect=act"
  ActDialect.h.inc "-gen-dialect-decls -dialect=act"
  ActEnums.cpp.inc -gen-enum-defs
  ActEnums.h.inc -gen-enum-decls
  ActOps.cpp.inc -gen-op-defs
  ActOps.h.inc -gen-op-decls)

act_tablegen(ActInterfaces.td
  ActInterfaces.cpp.inc -gen-op-interface-defs
  ActInterfaces.h.inc -gen-op-interface-decls)
