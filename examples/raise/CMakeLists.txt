# Finds the activation in another front end's output, and compiles it.

cmake_minimum_required(VERSION 3.21)
project(raise LANGUAGES CXX)

find_package(Act 0.1 REQUIRED COMPONENTS Runtime)

add_custom_command(OUTPUT raised.mlir raised.act
  COMMAND act-opt ${PROJECT_SOURCE_DIR}/exported.mlir --convert-linalg-to-act -o raised.mlir
  COMMAND act-compile raised.mlir -o raised.act
  DEPENDS exported.mlir
  VERBATIM)
add_custom_target(raise ALL DEPENDS raised.act)
