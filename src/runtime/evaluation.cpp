// Scores models and files of translations on a test set.

#include <algorithm>

#include "common/error.h"
#include "common/json.h"
#include "common/listing.h"
#include "common/text.h"
#include "common/version.h"
#include "data/corpus.h"
#include "metrics/bootstrap.h"
#include "runtime/entry_point.h"
#include "runtime/tools.h"
#include "verso/translator.h"

namespace verso {
namespace {

using TextLines = std::vector<std::string>;

struct TestSet {
  explicit TestSet(const Config& config) {
    const Values& paths = config.list("test-sets");
    require<UsageError>(!paths.empty(), "--test-sets needs the reference, and for a model the source before it");
    const Corpus corpus({paths});
    referencePath = paths.back();
    for (int64_t line = 0; line < corpus.size(); ++line) {
      TextLines& row = sources.emplace_back();
      for (size_t side = 0; side + 1 < paths.size(); ++side) row.emplace_back(corpus.text(line, side));
      references.emplace_back(corpus.text(line, paths.size() - 1));
    }
  }

  std::string referencePath;
  std::vector<TextLines> sources;  ///< For each line, its text in every source.
  TextLines references;
};

TextLines translationsBy(const std::string& model, const TestSet& test, const Config& config) {
  require<UsageError>(!test.sources.front().empty(),
                      "{} needs the source before the reference, for a model to translate",
                      config.mention("test-sets"));
  Options options{{"models", {model}}};
  for (const char* name : {"vocabs", "beam-size", "normalize", "cpu-threads", "devices", "precision"}) {
    if (const Values& values = config.list(name); config.isSet(name)) options[name] = values;
  }
  TextLines texts;
  int64_t cut = 0;
  for (TranslationResult& result : Translator(options, log::observer()).translateRows(test.sources)) {
    texts.push_back(std::move(result.text));
    cut += result.isCut ? 1 : 0;
  }
  if (cut > 0) log::warn("{} of the translations by {} are cut off at the length limit", withCommas(cut), model);
  return texts;
}

TextLines translationsIn(const std::string& path, const TestSet& test) {
  const Corpus file({{path}});
  require(file.size() == std::ssize(test.references),
          "{} has {} lines but {} has {}; each reference needs one translation", path, file.size(), test.referencePath,
          test.references.size());
  TextLines texts(file.size());
  for (int64_t line = 0; line < file.size(); ++line) texts[line] = file.text(line, 0);
  return texts;
}

BleuTokenizer bleuTokenizerOf(const Config& config, const TestSet& test) {
  using enum BleuTokenizer;
  for (const BleuTokenizer tokenizer : {Mteval13a, Chinese, Characters, None, International}) {
    if (config.text("tokenize") == nameOf(tokenizer)) return tokenizer;
  }
  return tokenizerFor(test.references);
}

struct MetricResult {
  TextMetric metric;
  std::vector<Bootstrap::Estimate> estimates;  ///< One for each system.

  /// Empty for a metric that sacreBLEU lacks.
  std::string signature() const {
    if (metric.settings().empty()) return "";
    return fmt::format("nrefs:1|bs:{}|{}|version:{}", Bootstrap::kSamples, metric.settings(),
                       replaceAll(lowerCase(versionText()), " v", "-"));
  }
};

std::string resultsAsText(const Values& systems, const std::vector<MetricResult>& results) {
  std::string text;
  for (size_t system = 0; system < systems.size(); ++system) {
    text += printable(systems[system]) + "\n";
    for (const auto& [metric, estimates] : results) {
      const auto& [score, margin, pValue] = estimates[system];
      text += fmt::format("  {:<6}{:6.2f} ± {:.2f}", metric.name(), score, margin);
      if (pValue) text += fmt::format("   {:+.2f}, p = {:.3f}", score - estimates.front().score, *pValue);
      text += "\n";
    }
  }
  text +=
      "\nThe margins hold 95% of resampled test sets, and exact is the percentage of lines that equal their "
      "reference.\n";
  if (systems.size() > 1) text += "A difference from the first system is unlikely to be chance if p is below 0.05.\n";
  for (const MetricResult& result : results) {
    if (!result.signature().empty()) text += fmt::format("{}|{}\n", result.metric.name(), result.signature());
  }
  return text;
}

std::string resultsAsJson(const Values& systems, const std::vector<MetricResult>& results) {
  std::string lines;
  for (size_t system = 0; system < systems.size(); ++system) {
    Json::Value json;
    json["system"] = systems[system];
    for (const MetricResult& result : results) {
      const auto& [score, margin, pValue] = result.estimates[system];
      Json::Value& entry = json[lowerCase(result.metric.name())];
      entry["score"] = score;
      entry["margin"] = margin;
      if (pValue) entry["p"] = *pValue;
      if (!result.signature().empty()) entry["signature"] = result.signature();
    }
    lines += jsonText(json) + "\n";
  }
  return lines;
}

}  // namespace

std::string evaluate(const Config& config, Observer& observer) {
  return observed(observer, [&] {
    Values systems = config.list("models");
    const Values& files = config.list("input");
    require<UsageError>(!systems.empty() || !files.empty(),
                        "name a model with --models, or its translations with --input");
    const TestSet test(config);
    // The files come last, but are read first, so that a mistake in one shows before any model has run.
    std::vector<TextLines> translations(systems.size());
    for (const std::string& path : files) translations.push_back(translationsIn(path, test));
    for (size_t i = 0; i < systems.size(); ++i) translations[i] = translationsBy(systems[i], test, config);
    systems.insert(systems.end(), files.begin(), files.end());

    std::vector<MetricResult> results;
    for (const TextMetric& metric :
         {TextMetric::bleu(bleuTokenizerOf(config, test)), TextMetric::chrf(), TextMetric::exactLines()})
      results.push_back({metric, Bootstrap::compare(metric, translations, test.references)});
    return config.text("format") == "json" ? resultsAsJson(systems, results) : resultsAsText(systems, results);
  });
}

}  // namespace verso
