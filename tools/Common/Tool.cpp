//===- Tool.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the command-line tools do alike: start up, and report errors.
//
//===----------------------------------------------------------------------===//

#include "Common/Tool.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

using namespace mlir::act;

std::string tool::countOf(size_t count, llvm::StringRef noun) {
  return (llvm::Twine(count) + " " + noun + (count == 1 ? "" : "s")).str();
}

/// This must not allocate.
[[noreturn]] static void die(const char *what, const char *reason) {
  llvm::errs() << "error: " << what << reason << '\n';
  // Removes the outputs' temporary files.
  llvm::sys::RunInterruptHandlers();
  llvm::sys::Process::Exit(1, /*NoCleanup=*/true);
}

void tool::exitOnFatalErrors() {
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { die("out of host memory", ""); });
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
    die("LLVM cannot go on: ", reason);
  });
}

int tool::finish(const Status &status, llvm::StringRef toolPath) {
  if (status.ok())
    return 0;
  llvm::outs().flush();
  llvm::StringRef message = llvm::StringRef(status.error().message).rtrim();
  // A diagnostic keeps its location at the start of the line, for editors.
  if (!message.contains("error: "))
    llvm::WithColor::error(llvm::errs(), llvm::sys::path::filename(toolPath));
  llvm::errs() << message << '\n';
  return 1;
}

int tool::toolMain(int argc, char **argv, llvm::cl::OptionCategory &category,
                   llvm::StringRef overview, llvm::function_ref<Status()> run) {
  llvm::InitLLVM init(argc, argv);
  exitOnFatalErrors();
  llvm::setBugReportMsg("This crash is a bug in act. Please report it with the "
                        "input and the backtrace below.\n");
  llvm::cl::HideUnrelatedOptions(category);
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &os) {
    os << "act " ACT_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
  });
  llvm::cl::ParseCommandLineOptions(argc, argv, overview);
  return finish(run(), argv[0]);
}
