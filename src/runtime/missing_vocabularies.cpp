#include "runtime/missing_vocabularies.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "common/error.h"
#include "common/log.h"
#include "common/status_line.h"
#include "common/text.h"
#include "data/sentence_encoder.h"
#include "data/unicode.h"
#include "tensors/cpu/cpu_backend.h"

namespace verso {
namespace {

void visitSide(const ChunkedCorpus& corpus, const TrainingText& text, size_t side, const LineVisitor& visit) {
  const TextSource& source = text.source;
  StatusLine status("Reading text for the vocabulary");
  for (size_t chunk = 0; chunk < corpus.chunks().size(); ++chunk) {
    status.count(corpus.chunks()[chunk].firstLine, corpus.size(), "lines");
    corpus.visitFields(chunk, source, [&](int64_t /*line*/, std::span<const std::string_view> fields) {
      for (size_t i = 0; i < source.textFields(); ++i) {
        if (!source.joined && i != side) continue;
        const std::string_view line = withoutByteOrderMark(fields[source.fieldOf(i)]);
        side < text.normalisedSides() && !unicode::isAscii(line) ? visit(unicode::composed(line)) : visit(line);
      }
    });
  }
}

}  // namespace

MissingVocabularies::MissingVocabularies(const Config& config, VocabularyPlan plan, const RunStart& start,
                                         bool sourceGrows)
    : config_(config), plan_(std::move(plan)), trainedModel_(start.model) {
  for (size_t side = sourceGrows ? 1 : 0; side < plan_.paths.size(); ++side) {
    const std::string& path = plan_.paths[side];
    if ((plan_.buildsOwn || !fileExists(path)) && std::count(missing_.begin(), missing_.end(), path) == 0)
      missing_.push_back(path);
  }
}

MissingVocabularies::~MissingVocabularies() {
  std::error_code ignored;
  if (!scratchFolder_.empty()) std::filesystem::remove_all(scratchFolder_, ignored);
}

Values MissingVocabularies::build(const ChunkedCorpus* corpus, const TrainingText& text, const RunFolder* folder) {
  Values files = plan_.paths;
  for (const std::string& path : missing_) {
    // A new vocabulary would give other ids to the tokens that the model knows.
    require(trainedModel_.empty(), "{} is missing; {} needs the vocabulary that it was trained with", path,
            trainedModel_);
    require(corpus != nullptr, "{} is missing, and cannot be built from standard input; make it first", path);
    const VocabularyRecipe recipe = vocabularyRecipe(config_, plan_.paths, path, cpu::coreCount());
    requireWritableBeside(path, config_.text("model"));
    const auto visitLines = [&](const LineVisitor& visit) {
      for (size_t side = 0; side < plan_.paths.size(); ++side) {
        if (plan_.paths[side] == path) visitSide(*corpus, text, side, visit);
      }
    };
    const std::string file = place(path, buildVocabulary(path, visitLines, recipe), folder);
    for (size_t side = 0; side < files.size(); ++side) files[side] = plan_.paths[side] == path ? file : files[side];
    if (const int size = isSentencePiece(path) ? loadVocabulary(file)->size() : recipe.size;
        size < recipe.size && !recipe.ofCharacters) {
      log::info("[data] The text has only {} of the {} pieces that dim-vocabs allows", withCommas(size),
                withCommas(recipe.size));
    }
  }
  return files;
}

std::string MissingVocabularies::place(const std::string& path, const std::string& content, const RunFolder* folder) {
  if (folder == nullptr) {
    if (scratchFolder_.empty()) {
      std::string name = config_.text("tempdir") + "/verso-dry-run-XXXXXX";
      const bool created = mkdtemp(name.data()) != nullptr;
      require(created, "cannot create {}: {}; set tempdir to another folder", name, std::strerror(errno));
      scratchFolder_ = name;
    }
    std::string file = fmt::format("{}/{}{}", scratchFolder_, filesIn(scratchFolder_).size(), extensionOf(path));
    replaceFile(file, content);
    return file;
  }
  if (plan_.buildsOwn) {
    std::string file = folder->placeVocabulary(fileNameOf(path), content);
    if (file != path) log::info("[data] {} is another vocabulary, so this run's is {}", path, file);
    return file;
  }
  // Runs that are started together with one name for their vocabulary mean to share it.
  std::string file = folder->follow(path);
  if (!placeFile(OpenFolder::of(file), file, content))
    log::warn("[data] {} has appeared while this run was building it; that file is used", file);
  return file;
}

}  // namespace verso
