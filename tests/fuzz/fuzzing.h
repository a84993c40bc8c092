#pragma once

#include <string>
#include <vector>

// Each <name>_fuzzer.cpp defines these two. driver.cpp makes a libFuzzer target of them, and scripts/fuzz.sh runs it.
namespace verso::fuzz {

/// Parses the input. Refusing it with an Error is fine; any other exception, a crash or a hang is a finding.
void parse(const std::string& input);

/// Valid inputs to start from.
std::vector<std::string> seeds();

/// Writes a scratch file whose name ends in `extension`, and returns its path.
std::string fileHolding(const std::string& content, const std::string& extension = "");

std::string contentOf(const std::string& path);

}  // namespace verso::fuzz
