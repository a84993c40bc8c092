verso_layer(data USES common LINKS PkgConfig::SentencePiece PkgConfig::Yaml ZLIB::ZLIB)
