# A C program that compiles a function while it runs.

cmake_minimum_required(VERSION 3.21)
project(c-api LANGUAGES C CXX)

find_package(Act 0.1 REQUIRED)

add_executable(silu silu.c)
target_link_libraries(silu PRIVATE ActCAPICompiler)
