# The stand-in in tests/standin compiles these same sources with the host compiler.
file(GLOB sources CONFIGURE_DEPENDS *.cu *.cpp)
list(FILTER sources EXCLUDE REGEX "/(absent|[a-z]+_library)\\.cpp$")
set_property(GLOBAL PROPERTY VERSO_GPU_SOURCES ${sources})

if(NOT VERSO_CUDA)
  verso_layer(gpu SOURCES absent.cpp USES tensors)
  return()
endif()

add_library(verso_cuda OBJECT ${sources})
target_link_libraries(verso_cuda PRIVATE verso_common CUDA::toolkit)
# clang-tidy cannot read nvcc's command lines, and checks the stand-in's copies instead.
set_target_properties(verso_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# With VERSO_WERROR, a kernel that spills registers or keeps an array in local memory fails the build.
set(nvccOptions --expt-relaxed-constexpr -Xptxas=--warn-on-spills,--warn-on-local-memory-usage
  $<$<BOOL:${VERSO_WERROR}>:-Werror=all-warnings>)
target_compile_options(verso_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvccOptions}>")
target_compile_definitions(verso_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:VERSO_RULE=__host__ __device__ __forceinline__>")

# The runtime is static and finds the driver itself, and cuBLASLt is loaded on demand: the program starts without either.
verso_layer(gpu
  SOURCES blas_library.cpp $<TARGET_OBJECTS:verso_cuda>
  USES tensors
  LINKS CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_definitions(verso_gpu PRIVATE VERSO_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
