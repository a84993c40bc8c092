#pragma once

#include <array>

#include "common/tensor_file.h"
#include "common/yaml.h"
#include "models/settings.h"

namespace verso {

/// The member of a model or checkpoint that describes the architecture.
inline constexpr const char* kArchitectureMember = "special:model.yml";
/// The member with a fingerprint for each side's vocabulary. Marian's models lack it.
inline constexpr const char* kVocabulariesMember = "special:vocabularies";
/// The member with the options of the search that the model was validated with. Marian's models lack it.
inline constexpr const char* kSearchMember = "special:search.yml";
inline constexpr std::array kSearchOptions{"allow-unk", "beam-size",    "max-length-extra", "max-length-factor",
                                           "normalize", "split-length", "word-penalty"};
/// In a model whose source vocabulary grew: the text of that vocabulary. Two files cannot be replaced in one step, so
/// the one beside the model is only a copy.
inline constexpr const char* kGrownVocabularyMember = "special:source-vocabulary.yml";

/// A hash of a vocabulary's tokens and their ids. 0 stands for a vocabulary that is not known.
using VocabularyFingerprint = uint64_t;
VocabularyFingerprint fingerprintOf(const std::vector<std::string>& tokens);

/// All that defines a model but its weights.
struct ModelSpec {
  ModelSettings settings;
  std::vector<YamlEntry> architecture;  ///< The same under Marian's keys, as a model file stores it.
  std::vector<VocabularyFingerprint> vocabularies;
  std::vector<YamlEntry> search;  ///< Empty unless training has chosen one.

  /// The stored text of a key that has one value.
  std::string valueOf(std::string_view key) const { return valuesOf(architecture, key).at(0); }

  /// For a source vocabulary that has grown to this size.
  ModelSpec withSourceVocabulary(int size) const;

  /// Adds the members that describe the model.
  void addTo(TensorFileWriter& file) const;
};

void addVocabularyFingerprints(TensorFileWriter& file, const std::vector<VocabularyFingerprint>& vocabularies);

/// What a model file or a checkpoint says about its model. None of it has been checked yet.
struct StoredModel {
  explicit StoredModel(const TensorFile& file);

  std::string path;
  bool hasArchitecture = false;
  std::vector<YamlEntry> architecture;
  std::vector<VocabularyFingerprint> vocabularies;  ///< Empty if the file has none.
  std::vector<YamlEntry> search;                    ///< Only of kSearchOptions.

  bool grows = false;           ///< Whether its source vocabulary grew in training.
  std::string grownVocabulary;  ///< The text of that vocabulary. A checkpoint holds it in another form.
  int64_t grownSize = 0;

  bool outputStoredByColumns = false;
  bool hasS2sNames = false;  ///< Marian also reads an amun model under the names of type s2s.
};

}  // namespace verso
