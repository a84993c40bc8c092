#pragma once

#include "config/settings/model_type.h"
#include "package/model_vocabularies.h"

namespace verso {

/// A model's architecture: from the options, and from its file if it has one.
class Architecture {
 public:
  /// How much of the file counts.
  enum class Use {
    Whole,    ///< The file sets the architecture, and nothing else, since it is data.
    Weights,  ///< The options win. A pretrained model supplies those that the user has not set.
  };

  /// Where the file contradicts an option that the user set, training is refused, and other commands warn.
  explicit Architecture(const Config& config, std::optional<StoredModel> stored = std::nullopt, Use use = Use::Whole);

  /// The options with those that the file stores.
  const Config& config() const { return config_; }

  /// The search that the file has stored, if there is a file and it has one.
  std::vector<YamlEntry> storedSearch() const { return stored_ ? stored_->search : std::vector<YamlEntry>(); }

  /// For the vocabulary files of the sides.
  VocabularyRequest vocabularies(const Values& paths) const;
  /// Once the vocabularies are loaded: the same architecture with their paths and true sizes.
  Architecture withVocabularies(const Values& paths, const Vocabularies& loaded) const;
  /// Refuses those vocabularies if the file was trained with others.
  void requireOwnVocabularies() const;
  /// With these options, which must agree with all that the file has set.
  Architecture withOptions(Config config) const;
  /// For a member of an ensemble whose alignments nobody reads.
  Architecture withoutAlignments() const;

  ModelSpec spec() const;

 private:
  Config withStoredOptions(const Config& config) const;
  Config withPretrainedOptions(const Config& config) const;
  Activation activation(std::string_view option) const;
  ModelSettings settings() const;

  std::optional<StoredModel> stored_;
  bool usesStoredOptions_;
  bool isPretrained_;
  bool usesGrownVocabulary_;
  std::string oldVersion_;  ///< The file's, if that is from before Marian's gelu changed its meaning.
  Config config_;
  std::vector<VocabularyFingerprint> fingerprints_;
};

/// The size that dim-vocabs asks of a side's vocabulary; 0 leaves it open.
int wantedVocabularySize(const Config& config, size_t side);

}  // namespace verso
