//===- Check.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `--check`: measures results against the same function computed in f64.
//
//===----------------------------------------------------------------------===//

#include "Check.h"

#include "Operands.h"
#include "Target.h"

#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir::act;
using namespace mlir::act::tool;

/// Returns the same values and layouts with wide floats in f64, and with no
/// result in place.
static Result<Inputs> widen(const Inputs &inputs) {
  Inputs widened;
  for (const Input &input : inputs.arguments) {
    const auto *array = std::get_if<Array>(&input);
    if (!array) {
      widened.arguments.emplace_back(std::get<double>(input));
      continue;
    }
    ElementType type = array->getType();
    Result<Array> wide = Array::allocate(
        array->getShape(), isWideFloat(type) ? ElementType::F64 : type);
    if (!wide.ok())
      return wide.error();
    wide->setView(array->getShape(), array->getStrides());
    if (!isWideFloat(type))
      std::copy_n(array->getData(), array->getBytes(), wide->getData());
    else
      for (int64_t i = 0, end = array->getNumElements(); i < end; ++i)
        wide->store(i, array->load(i));
    widened.arguments.emplace_back(std::move(*wide));
  }
  return widened;
}

static Result<std::vector<Array>>
computeReference(const CompileRequest &request, llvm::StringRef entry,
                 const Inputs &inputs) {
  std::unique_ptr<actrt::Device> host = actrt::createCpuDevice();
  Result<Executable> reference =
      Executable::create(compileReference(request, *host), entry);
  if (!reference.ok())
    return reference.error();

  Result<Inputs> widened = widen(inputs);
  if (!widened.ok())
    return widened.error();
  Result<Operands> operands =
      Operands::create(*host, reference->getFunction(), *widened);
  if (!operands.ok())
    return operands.error();
  // These can take gigabytes, and the operands have their own copy.
  widened->arguments.clear();

  if (Status status = reference->launch(operands->getCall()); !status.ok())
    return status.error();
  return operands->downloadResults();
}

/// Returns the error of `actual` in units of the spacing of `type` at `exact`.
static double getUlpError(double actual, double exact, ElementType type) {
  if (actrt::isInteger(type))
    return std::abs(actual - exact);
  if (!std::isfinite(actual) || !std::isfinite(exact)) {
    // An infinity is also right where the exact result overflows `type`.
    double storage = 0;
    actrt::storeElement(exact, type, &storage);
    double rounded = actrt::loadElement(type, &storage);
    bool agree = std::isnan(actual) ? std::isnan(exact) : actual == rounded;
    return agree ? 0 : std::numeric_limits<double>::infinity();
  }

  const actrt::ElementFormat &format = actrt::getFormat(type);
  // Subnormals and zero have the spacing of the smallest normal numbers.
  int exponent = std::max(std::ilogb(exact), 1 - format.getBias());
  return std::ldexp(std::abs(actual - exact), format.fractionBits - exponent);
}

static void printLargestError(const Array &result, const Array &reference,
                              llvm::raw_ostream &os) {
  ElementType type = result.getType();
  double largest = -1, worstActual = 0, worstExact = 0;
  std::vector<int64_t> worstIndices;
  for (Cursor actual(result), exact(reference); !actual.isDone();
       actual.advance(), exact.advance()) {
    double error = getUlpError(actual.load(), exact.load(), type);
    if (error <= largest)
      continue;
    largest = error;
    worstActual = actual.load();
    worstExact = exact.load();
    worstIndices = actual.getIndices();
  }

  if (result.getNumElements() == 0) {
    os << "no elements to check\n";
    return;
  }
  os << llvm::format("largest error %.3f ULP of ", largest)
     << actrt::getName(type) << " at [";
  llvm::interleaveComma(worstIndices, os);
  os << "]: got " << formatValue(worstActual, type) << ", expected "
     << formatValue(worstExact, ElementType::F64) << '\n';
}

Status tool::check(const CompileRequest &request, llvm::StringRef entry,
                   const Inputs &inputs, llvm::ArrayRef<Array> results,
                   llvm::raw_ostream &os) {
  Result<std::vector<Array>> references =
      computeReference(request, entry, inputs);
  if (!references.ok())
    return references.error();
  // An artifact's source could be other than what its PTX was compiled from.
  if (!llvm::equal(results, *references, [](const Array &a, const Array &b) {
        return a.getShape() == b.getShape();
      }))
    return makeError("--check: the reference's results have other shapes");

  for (auto [index, result] : llvm::enumerate(results)) {
    os << "result " << index << ": ";
    printLargestError(result, (*references)[index], os);
  }
  return {};
}
