#include "cli/commands.h"
#include "cli/paths.h"
#include "cli/search_options.h"
#include "common/error.h"
#include "common/log.h"
#include "common/npz.h"

namespace verso::cli {
namespace {

void convertModel(const Config& config) {
  const std::string& path = modelPath(config, "to");
  requireOtherFile(config, "to", {config.list("from")});
  requireWritable(path);
  const NpzReader source(config.text("from"));
  require<UsageError>(!source.path().ends_with(".optimizer.npz"),
                      "{} is an optimizer's state; convert the model beside it", source.path());

  NpzWriter target;
  for (const std::string& name : source.names()) {
    if (source.holdsFloats(name)) {
      target.addFloats(name, source.shapeOf(name),
                       [&source, name] { return source.floats(name, source.shapeOf(name)); });
    } else {
      target.addCopy(source, name);
    }
  }
  const StagedFile file(path);
  target.write(file);
  file.commit();
  log::info("Wrote {}", path);
}

}  // namespace

int convert(Config& config, const std::vector<std::string>& /*words*/) {
  if (config.list("shortlist").empty()) {
    convertModel(config);
    return 0;
  }
  require<UsageError>(!config.isSet("from") && !config.isSet("to"),
                      "--shortlist converts no model; name its result with --dump-shortlist, not --from and --to");
  const char* output = config.isSet("dump") ? "dump" : "dump-shortlist";
  requireOtherFile(config, output, {{config.list("shortlist")[0]}, config.list("vocabs")});
  convertShortlist(config.list("shortlist"), config.list("vocabs"), config.text(output));
  log::info("Wrote {}", config.text(output));
  return 0;
}

}  // namespace verso::cli
