#pragma once

#include "data/vocabulary.h"

namespace verso {

std::shared_ptr<const Vocabulary> loadSentencePiece(const std::string& path);

/// The content of a .spm file that splits text as the one at `path` does, and gives each token its place in `tokens` as
/// its id. Without any tokens, the ids are those of the pieces.
std::string renumberedSentencePiece(const std::string& path, const std::vector<std::string>& tokens);

}  // namespace verso
