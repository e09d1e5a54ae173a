# A compiler that links the dialect and one of its pipelines.

cmake_minimum_required(VERSION 3.21)
project(link LANGUAGES CXX)

find_package(Act 0.1 REQUIRED)

add_executable(lower lower.cpp)
target_compile_features(lower PRIVATE cxx_std_17)
target_link_libraries(lower PRIVATE ActRegistration MLIRParser)
