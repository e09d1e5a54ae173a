// Act ops are lowered where they stand, and the host's ops stay as they are.

// RUN: act-opt %s --allow-unregistered-dialect --act-to-linalg-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=act.

// CHECK:      %[[X:.*]] = "host.read"() {port = 3 : i64}
// CHECK:      scf.for {{.*}} iter_args(%[[H:.*]] = %[[X]])
// CHECK:        scf.if
// CHECK:          linalg.generic {{.*}} ins(%[[H]] :
// CHECK:      "host.region"
// CHECK:        %[[Y:.*]] = linalg.generic
// CHECK:        "host.write"(%[[Y]])
func.func @f(%from: index, %to: index, %step: index, %condition: i1) {
  %x = "host.read"() {port = 3} : () -> tensor<?xf32>
  %result = scf.for %i = %from to %to step %step iter_args(%h = %x) -> tensor<?xf32> {
    %next = scf.if %condition -> tensor<?xf32> {
      %y = act.rms_norm %h : tensor<?xf32>
      scf.yield %y : tensor<?xf32>
    } else {
      scf.yield %h : tensor<?xf32>
    }
    scf.yield %next : tensor<?xf32>
  }
  "host.region"() ({
    %y = act.gelu %result : tensor<?xf32>
    "host.write"(%y) : (tensor<?xf32>) -> ()
  }) : () -> ()
  return
}
