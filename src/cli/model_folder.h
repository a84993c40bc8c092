#pragma once

#include <filesystem>

#include "cli/options/config.h"
#include "training/checkpoint.h"

// A model's folder as the unit that is created, moved and handed on.
namespace verso::cli {

/// Creates the folders on the way to a file, and at its end removes those of them that have stayed empty.
class NewFolders {
 public:
  explicit NewFolders(const std::string& file);
  NewFolders(const NewFolders&) = delete;
  NewFolders& operator=(const NewFolders&) = delete;
  ~NewFolders();

 private:
  std::vector<std::filesystem::path> folders_;  ///< The innermost first.
};

/// Throws unless the file can be written, or could be once the model's folder is created.
void requireWritableInRun(const std::string& file, const std::string& model);

/// Without --vocabs, takes the vocabularies from the .decoder.yml of the first model that `option` names, and the
/// defaults of the search too. That file is data: nothing else is read from it, and no path leads out of its folder.
void adoptDecoderConfig(Config& config, std::string_view option);

/// Points the options that a run has saved at `model`, and at the vocabularies that have moved with it.
void followMove(Config& saved, const std::string& model);

/// For the end of a run: the command that uses its best model. `program` is what Verso was started as.
std::string commandForResult(const std::string& program, const Config& training, const CheckpointSettings& files,
                             const Progress& progress);

}  // namespace verso::cli
