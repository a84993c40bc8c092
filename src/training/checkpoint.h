#pragma once

#include <future>

#include "data/growing_vocabulary.h"
#include "training/checkpoint_format.h"
#include "training/replicas.h"

namespace verso {

/// The texts that go into and beside model files. They are YAML, which this layer knows nothing of.
struct ModelTexts {
  std::function<std::string()> architecture;
  std::string config;
  std::function<std::string(const std::string& modelPath)> decoderConfig;
  std::function<std::string(const Progress&)> progress;
};

struct CheckpointSettings {
  std::string modelPath;
  bool numberedStates = false;  ///< Numbered models get a whole checkpoint.
  std::vector<std::string> metrics;

  std::string numberedPath(const Progress& progress) const;
  std::string bestPath(const std::string& metric) const;
  /// The best models that are those of this very update.
  std::vector<std::string> bestPaths(const Progress& progress) const;
};

/// Saves a run. Every process makes the same calls, and the one that leads writes.
class Checkpoint {
 public:
  /// `growing` is optional.
  Checkpoint(CheckpointSettings settings, ModelTexts texts, Replicas& replicas, const GrowingVocabulary* growing)
      : settings_(std::move(settings)), texts_(std::move(texts)), replicas_(replicas), growing_(growing) {}

  enum class Writing {
    Now,
    InBackground,  ///< From a copy in the host's memory, while training goes on.
  };

  /// The state, the model, and the best and numbered models of this update, as one unit.
  void save(const Progress& progress, Writing writing);

  /// Throws if a save in the background has failed.
  void checkWriting();
  void finishWriting();

  /// A model with its decoder config, outside the unit. The weights must be published.
  void saveModel(const std::string& path);

 private:
  struct Unit;

  /// These list what is to be written.
  void addModel(Unit& unit, const std::string& path) const;
  void addState(Unit& unit, const std::string& modelPath, const Progress& progress) const;
  void fillModel(Unit& unit, Writing writing) const;
  void fillState(Unit& unit, const Progress& progress, Writing writing) const;

  CheckpointSettings settings_;
  ModelTexts texts_;
  Replicas& replicas_;
  const GrowingVocabulary* growing_;
  std::future<void> writer_;
};

}  // namespace verso
