#include "cli/paths.h"

#include <filesystem>

#include "common/error.h"
#include "common/files.h"

namespace verso::cli {

void requireOtherFile(const Config& config, std::string_view option, const std::vector<Values>& inputs) {
  for (const Values& paths : inputs) {
    for (const std::string& path : paths) {
      std::error_code missing;
      require<UsageError>(!std::filesystem::equivalent(path, config.text(option), missing),
                          "{} would overwrite {}; name another file", config.mention(option), path);
    }
  }
}

const std::string& modelPath(const Config& config, std::string_view option) {
  const Values& paths = config.list(option);
  require<UsageError>(paths.size() == 1, "{} needs one model file, but got {}", config.mention(option), paths.size());
  require<UsageError>(extensionOf(paths[0]) == ".npz" || extensionOf(paths[0]) == ".bin",
                      "{} is '{}', but the name of a model must end in .npz or .bin", config.mention(option), paths[0]);
  return paths[0];
}

}  // namespace verso::cli
