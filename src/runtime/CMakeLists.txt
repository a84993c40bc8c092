# This layer uses the GPU devices, but leaves it to each program to link the real ones or the stand-in.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(verso_runtime OBJECT ${sources})
target_link_libraries(verso_runtime PUBLIC verso_config verso_report PRIVATE PkgConfig::Json)
verso_compile_whole(verso_runtime)
target_compile_options(verso_runtime PRIVATE ${VERSO_QUICK_TO_COMPILE})

# The shared library for other programs. It exports only what include/verso declares.
add_library(verso_library SHARED)
target_link_libraries(verso_library PRIVATE verso_runtime verso_gpu)
target_link_options(verso_library PRIVATE LINKER:--no-undefined LINKER:--as-needed)
target_compile_features(verso_library INTERFACE cxx_std_17)
set_target_properties(verso_library PROPERTIES
  OUTPUT_NAME verso
  EXPORT_NAME Verso
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
