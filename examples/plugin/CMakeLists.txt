# Has the stock mlir-opt lower an act op, and fuse it with the op before it.

cmake_minimum_required(VERSION 3.21)
project(plugin LANGUAGES CXX)

find_package(Act 0.1 REQUIRED)

add_custom_command(OUTPUT fused.mlir
  COMMAND mlir-opt ${PROJECT_SOURCE_DIR}/layer.mlir -o fused.mlir
          --load-dialect-plugin=$<TARGET_FILE:ActPlugin>
          --load-pass-plugin=$<TARGET_FILE:ActPlugin>
          "--pass-pipeline=builtin.module(act-to-linalg-pipeline,convert-elementwise-to-linalg,linalg-fuse-elementwise-ops)"
  DEPENDS layer.mlir
  VERBATIM)
add_custom_target(fuse ALL DEPENDS fused.mlir)
