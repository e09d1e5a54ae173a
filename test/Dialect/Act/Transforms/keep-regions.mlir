// RUN: act-opt %s --act-keep-regions | FileCheck %s

// A call in a nested module names no function of the outer one.
// CHECK-LABEL: func.func @region
// CHECK:       call @inner
// CHECK-NOT:   @host
func.func private @region() attributes {act.region} {
  builtin.module {
    func.func @inner() {
      call @inner() : () -> ()
      return
    }
  }
  return
}

func.func private @host()
