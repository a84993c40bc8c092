add_executable(verso-optimizer-benchmark optimizer_benchmark.cpp)
target_link_libraries(verso-optimizer-benchmark PRIVATE verso_optimizers OpenMP::OpenMP_CXX)

add_executable(verso-data-benchmark data_benchmark.cpp)
target_link_libraries(verso-data-benchmark PRIVATE verso_data)
