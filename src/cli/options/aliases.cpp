#include "cli/options/aliases.h"

#include <algorithm>
#include <filesystem>

#include "cli/options/config_file.h"
#include "common/error.h"

namespace verso::cli {
namespace {

constexpr const char* kTransformer = R"(
type: transformer
enc-depth: 6
dec-depth: 6
tied-embeddings-all: true
transformer-ffn-activation: relu
transformer-dropout: 0.1
max-length: 100
beam-size: 8
normalize: 1
)";

constexpr const char* kBase = R"(
dim-emb: 512
transformer-dim-ffn: 2048
transformer-heads: 8
learn-rate: 0.0003
lr-warmup: 16000
lr-decay-inv-sqrt: 16000
optimizer-params: [0.9, 0.98, 1e-9]
workspace: 9500
valid-mini-batch: 16
)";

constexpr const char* kBig = R"(
dim-emb: 1024
transformer-dim-ffn: 4096
transformer-heads: 16
learn-rate: 0.0002
lr-warmup: 8000
lr-decay-inv-sqrt: 8000
optimizer-params: [0.9, 0.998, 1e-9]
workspace: 13000
valid-mini-batch: 8
)";

constexpr const char* kPostNorm = R"(
transformer-preprocess: ""
transformer-postprocess: dan
)";

constexpr const char* kPreNorm = R"(
transformer-preprocess: n
transformer-postprocess: da
transformer-postprocess-top: n
)";

constexpr const char* kDeepRecurrent = R"(
type: s2s
layer-normalization: true
tied-embeddings: true
skip: true
enc-type: alternating
enc-cell-depth: 2
enc-depth: 4
dec-cell-base-depth: 4
dec-cell-high-depth: 2
dec-depth: 4
learn-rate: 0.0003
lr-decay-inv-sqrt: 16000
)";

/// Verso's own presets, for people who start from two text files. Post-norm keeps them exportable to Hugging Face.
constexpr const char* kFromScratch = R"(
type: transformer
tied-embeddings-all: true
transformer-ffn-activation: relu
norm-gradient: exact
max-length: 150
optimizer: muon
optimizer-params: [0.9, 0.98, 1e-9]
weight-decay: 0.1
label-smoothing: 0.1
normalize-gradient: true
clip-norm: 1
exponential-smoothing: 1e-4
cost-type: ce-mean-words
lr-report: true
valid-metrics: [ce-mean-words, bleu]
valid-mini-batch: 64
keep-best: true
early-stopping: 5
early-stopping-epsilon: 0.003
beam-size: 4
normalize: 1
quiet-translation: true
overwrite: true
)";

constexpr const char* kSmall = R"(
dim-vocabs: [8000, 8000]
sentencepiece-options: --character_coverage=1.0
enc-depth: 4
dec-depth: 3
dim-emb: 128
transformer-dim-ffn: 384
transformer-heads: 4
transformer-dropout: 0.25
mini-batch: 128
maxi-batch: 20
learn-rate: 0.005
lr-warmup: 200
lr-decay-inv-sqrt: 800
disp-freq: 100u
valid-freq: 500u
save-freq: 500u
after: 100e
)";

constexpr const char* kMedium = R"(
dim-vocabs: [16000, 16000]
enc-depth: 6
dec-depth: 3
dim-emb: 256
transformer-dim-ffn: 1536
transformer-heads: 8
transformer-dropout: 0.1
mini-batch: 256
maxi-batch: 100
learn-rate: 0.002
lr-warmup: 1000
lr-decay-inv-sqrt: 4000
disp-freq: 200u
valid-freq: 2000u
save-freq: 2000u
after: 40e
)";

constexpr const char* kLarge = R"(
dim-vocabs: [32000, 32000]
enc-depth: 6
dec-depth: 6
dim-emb: 512
transformer-dim-ffn: 2048
transformer-heads: 8
transformer-dropout: 0.1
mini-batch: 1000
maxi-batch: 100
learn-rate: 0.001
lr-warmup: 2000
lr-decay-inv-sqrt: 8000
disp-freq: 500u
valid-freq: 5000u
save-freq: 5000u
after: 20e
)";

/// Part of each of Marian's presets.
constexpr const char* kRecipe = R"(
cost-type: ce-mean-words
label-smoothing: 0.1
clip-norm: 0
sync-sgd: true
exponential-smoothing: 1e-4
mini-batch-fit: true
mini-batch: 1000
maxi-batch: 1000
)";

constexpr const char* kFloat32Fallback = "{fp16: false, precision: [float32, float32], cost-scaling: []}";

struct Preset {
  const char* option;
  const char* value;
  std::vector<const char*> parts;
};

bool holds(const Values& values, const std::string& value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

void expandPresets(Config& config, const Config& flags) {
  // Where two set the same option, a typed one wins, and then the earlier here.
  std::vector<Preset> presets{{"best-deep", "true", {kRecipe, kDeepRecurrent}},
                              {"task", "transformer-base", {kRecipe, kTransformer, kBase, kPostNorm}},
                              {"task", "transformer-big", {kRecipe, kTransformer, kBig, kPostNorm}},
                              {"task", "transformer-base-prenorm", {kRecipe, kTransformer, kBase, kPreNorm}},
                              {"task", "transformer-big-prenorm", {kRecipe, kTransformer, kBig, kPreNorm}},
                              {"task", "small", {kFromScratch, kSmall}},
                              {"task", "medium", {kFromScratch, kMedium}},
                              {"task", "large", {kFromScratch, kLarge}}};
  std::stable_partition(presets.begin(), presets.end(),
                        [&](const Preset& preset) { return flags.isSet(preset.option); });
  for (const Preset& preset : presets) {
    if (!holds(config.list(preset.option), preset.value)) continue;
    const std::string origin = fmt::format("{} {}", config.mention(preset.option), preset.value);
    for (const char* part : preset.parts) {
      for (const YamlEntry& entry : parseYamlMap(part, origin)) {
        if (!config.isSet(entry.key)) config.set(entry.key, entry.values.value(), origin);
      }
    }
    if (preset.parts.front() == kFromScratch && !config.isSet("vocabs"))
      config.set("vocabs", Values(2, std::filesystem::path(config.text("model")).replace_filename("vocab.spm")),
                 origin);
  }
}

}  // namespace

void expandAliases(Config& config, const Config& flags) {
  if (config.command() != kTrain) return;
  expandPresets(config, flags);

  if (config.flag("no-shuffle") && !(flags.isSet("no-shuffle") ? flags : config).isSet("shuffle"))
    config.set("shuffle", {"none"}, config.mention("no-shuffle"));

  if (Values fallbacks = config.list("custom-fallbacks");
      config.flag("fp16-fallback-to-fp32") && !holds(fallbacks, kFloat32Fallback)) {
    fallbacks.emplace_back(kFloat32Fallback);
    config.set("custom-fallbacks", fallbacks, config.mention("fp16-fallback-to-fp32"));
  }

  for (const char* alias : {"task", "best-deep", "no-shuffle", "fp16-fallback-to-fp32"}) config.reset(alias);
}

}  // namespace verso::cli
