//===- ActDialect.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Registers the dialect's ops, attributes and interfaces.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"

#include "OpSupport.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;

#include "act/Dialect/Act/IR/ActDialect.cpp.inc"
#include "act/Dialect/Act/IR/ActEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "act/Dialect/Act/IR/ActAttrs.cpp.inc"

/// Goes up whenever an op or an attribute changes its encoding or its meaning.
/// Bytecode without a version is of version 1.
static constexpr uint64_t kVersion = 1;

namespace {
struct ActBytecodeInterface : BytecodeDialectInterface {
  explicit ActBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError() << "the bytecode has version " << version
                       << " of the act dialect, but this build reads versions "
                          "up to "
                       << kVersion << "; open it with a newer release";
    return nullptr;
  }
};

/// No op depends on the function around it, so any of them may be inlined.
struct ActInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

bool act::isActFloat(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

void ActDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "act/Dialect/Act/IR/ActOps.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "act/Dialect/Act/IR/ActAttrs.cpp.inc"
      >();
  addInterfaces<ActBytecodeInterface, ActInlinerInterface>();
  detail::attachShapeInference(*getContext());
}

LogicalResult ActDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                      unsigned,
                                                      NamedAttribute attr) {
  if (attr.getName() != getLiveRowsAttrHelper().getName())
    return success();
  auto position = dyn_cast<IntegerAttr>(attr.getValue());
  ArrayRef<Type> arguments = cast<FunctionOpInterface>(op).getArgumentTypes();
  if (position && position.getType().isSignlessInteger(64) &&
      position.getValue().ult(arguments.size()))
    if (auto type = dyn_cast<RankedTensorType>(arguments[position.getInt()]);
        type && type.getRank() == 1 && type.getElementType().isInteger(32))
      return success();
  return op->emitError()
         << attr.getName()
         << " must be the position of an argument of rank 1 that holds i32";
}

Operation *ActDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
