cmake_minimum_required(VERSION 3.22)
project(Verso VERSION 0.1.0 LANGUAGES C CXX)

option(VERSO_TESTS "Build the tests and benchmarks" ON)
option(VERSO_WERROR "Treat compiler warnings as errors" OFF)
option(VERSO_WHOLE_LAYERS "Compile each layer as one file: quicker from nothing, and slower after a change" OFF)
option(VERSO_FUZZ "Link the libFuzzer targets; scripts/fuzz.sh sets this" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The layers also go into the shared library. Hidden symbols keep their calls as direct as in a program.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Started under these names, Verso stands in for Marian's programs.
set(VERSO_MARIAN_NAMES marian marian-decoder marian-scorer marian-vocab marian-conv)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Cuda.cmake)

# Each folder may link only to those before it.
foreach(layer common tensors graph data metrics models distributed optimizers search package training config report runtime cli)
  add_subdirectory(src/${layer})
endforeach()
include(cmake/Install.cmake)

if(VERSO_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(regression-tests)
  add_subdirectory(benchmarks)
endif()
