file(GLOB sources CONFIGURE_DEPENDS *.cpp cpu/*.cpp)
verso_layer(tensors SOURCES ${sources}
  USES common
  LINKS OpenMP::OpenMP_CXX OneDnn PkgConfig::Highway)
# Loops over element rules vectorise only if maths neither sets errno nor traps, and fuse only if contraction is on.
target_compile_options(verso_tensors PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=fast)
# Kernels are compiled for AVX-512, AVX2 and plain x86-64, or for NEON. They assume a vector length known at build time.
target_compile_definitions(verso_tensors PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

add_subdirectory(gpu)
