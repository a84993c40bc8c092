file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
verso_layer(cli SOURCES ${sources} USES training LINKS  PkgConfig::Yaml)
target_compile_definitions(verso_cli PRIVATE VERSO_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and the parsers' templates are slow to optimise.
target_compile_options(verso_cli PRIVATE -O1)

add_executable(verso main.cpp)
target_link_libraries(verso PRIVATE verso_cli verso_gpu)
set_target_properties(verso PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
