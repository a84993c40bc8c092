verso_layer(common LINKS spdlog::spdlog ZLIB::ZLIB PkgConfig::Json PkgConfig::Zip PkgConfig::Zstd)
target_link_libraries(verso_common PUBLIC fmt::fmt Threads::Threads)
