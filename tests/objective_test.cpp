#include "training/objective.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.h"
#include "scratch_folder.h"
#include "search/scoring.h"
#include "tensors/cpu/cpu_backend.h"
#include "tensors/functional/random.h"
#include "training/embedding_vectors.h"
#include "training/initial_weights.h"

namespace verso::test {
namespace {

using Combination = ObjectiveSettings::Combination;
constexpr int kWords = 12;
constexpr int kWidth = 12;

ModelSettings smallModel(const std::function<void(ModelSettings&)>& change = [](ModelSettings&) {}) {
  ModelSettings settings{.sourceVocabulary = kWords,
                         .targetVocabulary = kWords,
                         .width = kWidth,
                         .heads = 2,
                         .encoder = {2, 20},
                         .decoder = {2, 20},
                         .exactNormGradient = true,
                         .alignmentLayer = 2};
  change(settings);
  return settings;
}

/// Every third sentence has all weights at 1. Tokens have no, one or several links.
Batch annotatedBatch(int sentences) {
  Batch batch{std::vector<int64_t>(sentences), std::vector<Sentences>(2)};
  std::iota(batch.lines.begin(), batch.lines.end(), 0);
  for (int i = 0; i < sentences; ++i) {
    for (const int side : {0, 1}) {
      Tokens tokens(2 + random::key(i, side) % 7);
      for (size_t t = 0; t + 1 < tokens.size(); ++t)
        tokens[t] = static_cast<TokenId>(2 + random::key(i, side, t) % (kWords - 2));
      batch.sides[side].add(tokens);
    }
    const auto sourceEnd = static_cast<int32_t>(batch.sides[0][i].size()) - 1;
    const auto targetEnd = static_cast<int32_t>(batch.target()[i].size()) - 1;
    batch.links.push_back({{sourceEnd, targetEnd}});
    for (int32_t t = 0; t <= targetEnd; ++t) {
      batch.weights.push_back(i % 3 == 0 ? 1 : static_cast<float>(random::key(i, t, 5) % 3) / 2);
      for (int32_t s = 0; s < sourceEnd && t < targetEnd; ++s) {
        if (random::key(i, s, t, 6) % 4 == 0) batch.links.back().push_back({s, t});
      }
    }
  }
  return batch;
}

struct Learner {
  std::unique_ptr<Backend> backend = cpu::openBackend(1);
  Graph graph{*backend, Type::Float32};
  std::unique_ptr<Model> model;

  explicit Learner(const ModelSettings& settings) : model(createModel(settings)) {
    model->parameters().allocate(*backend, Type::Float32,
                                 [](const std::string&) { return Parameters::Gradient::Dense; });
    model->parameters().initialise(1);
  }

  double loss(const ObjectiveSettings& settings, const Batch& batch, int passes = 1) {
    const Buffer total = Buffer::zeros(*backend, Type::Float64, 1, 1);
    backend->run(kernel::Zero{model->parameters().gradients()});
    const Objective objective(settings, batch);
    runInPasses(graph, Graph::Mode::Training, batch, passes,
                [&](const Batch& slice) { objective.addPass(graph, *model, slice, 7, total.tensor(), {}); });
    return download<double>(*backend, total.tensor())[0];
  }

  std::vector<float> gradients() const { return download<float>(*backend, model->parameters().gradients()); }

  std::vector<float> values(const std::string& name) const {
    const Parameters::Part& part = model->parameters().parts().at(name);
    return download<float>(*backend, part.in(model->parameters().values(part.store)));
  }

  std::string save(const std::string& path) const {
    TensorFileWriter writer;
    model->parameters().write(writer, "", model->parameters().values());
    StagedFile file(path);
    writer.write(file);
    file.commit();
    return path;
  }
};

TEST(Objective, FollowsItsFormulas) {
  const Batch batch = annotatedBatch(9);
  Learner learner(smallModel());
  const std::vector<ScoredSentence> scored = scoreSentences(learner.graph, *learner.model, batch);
  double weighted = 0, unlikely = 0, guided = 0, links = 0;
  for (int64_t i = 0; i < batch.size(); ++i) {
    const auto weights = std::span(batch.weights).subspan(batch.target().offsets[i], batch.target()[i].size());
    const bool correct = std::count(weights.begin(), weights.end(), 1) == std::ssize(weights);
    for (size_t t = 0; t < weights.size(); ++t) {
      const double logP = scored[i].tokenScores[t];
      weighted -= weights[t] * logP;
      unlikely -= correct ? logP : (1 - weights[t]) * std::log1p(-std::exp(logP));
    }
    for (const Link& link : batch.links[i]) {
      const auto shares = std::count_if(batch.links[i].begin(), batch.links[i].end(),
                                        [&](const Link& other) { return other.target == link.target; });
      guided -= std::log(scored[i].alignment[link.target][link.source] + 1e-6) / static_cast<double>(shares);
      ++links;
    }
  }

  const auto labels = static_cast<double>(batch.weights.size());
  for (const bool unlikelihood : {false, true}) {
    const double ofLabels = unlikelihood ? unlikely : weighted;
    for (const auto& [combination, loss, count] :
         {std::tuple{Combination::Sum, ofLabels + 0.5 * guided, labels + 0.5 * links},
          {Combination::Scaled, ofLabels + 0.5 * guided * labels / links, labels},
          {Combination::Mean, ofLabels / labels + 0.5 * guided / links, 1.0}}) {
      const ObjectiveSettings settings{0, 0.5F, combination, unlikelihood};
      EXPECT_NEAR(learner.loss(settings, batch), loss, 1e-5 * loss);
      EXPECT_DOUBLE_EQ(Objective(settings, batch).count(), count);
    }
  }

  const Batch plain{batch.lines, batch.sides};
  const double sum = learner.loss({}, plain);
  EXPECT_NEAR(learner.loss({.combination = Combination::Mean}, plain), sum / labels, 1e-5);
  EXPECT_EQ(learner.loss({.combination = Combination::Scaled}, plain), sum);
  EXPECT_EQ(Objective({}, plain).count(), labels);
}

ModelSettings withDropout() {
  return smallModel([](ModelSettings& settings) { settings.dropout = {0.1F, 0.1F, 0.1F, 0.1F, 0.1F, 0.1F}; });
}

TEST(Objective, DividingABatchChangesOnlyTheRounding) {
  const Batch batch = annotatedBatch(9);
  Learner learner(withDropout());
  for (const Combination combination : {Combination::Sum, Combination::Scaled, Combination::Mean}) {
    const ObjectiveSettings settings{0.1F, 0.5F, combination, combination == Combination::Scaled};
    const double loss = learner.loss(settings, batch);
    const std::vector<float> whole = learner.gradients();
    const float largest = *std::max_element(whole.begin(), whole.end());
    EXPECT_NEAR(learner.loss(settings, batch, 4), loss, 1e-5 * loss);
    const std::vector<float> divided = learner.gradients();
    for (size_t i = 0; i < whole.size(); ++i) ASSERT_NEAR(divided[i], whole[i], 1e-5 * largest);
  }
}

TEST(Objective, ConsistencyAddsTheBhattacharyyaDistance) {
  Learner learner(withDropout());
  const auto batchWith = [](TokenId label) {
    Batch batch{{0}, std::vector<Sentences>(2)};
    batch.sides[0].add(Tokens{3, 4, 5, 0});
    batch.sides[1].add(Tokens{label});
    return batch;
  };
  // The plain cross-entropy of a label under the first or the second prediction.
  const auto lossOf = [&](int prediction, TokenId label, float smoothing) {
    const Buffer total = Buffer::zeros(*learner.backend, Type::Float64, 1, 1);
    runInPasses(learner.graph, Graph::Mode::Training, batchWith(label), 1, [&](const Batch& slice) {
      Expr states;
      for (int i = 0; i <= prediction; ++i) states = learner.model->predict(learner.graph, slice, 7).states;
      const OutputLayer output = learner.model->outputLayer();
      ops::addSum(learner.graph, total.tensor(),
                  ops::crossEntropy(learner.graph, states, output.weights, output.bias, {label}, smoothing));
    });
    return download<double>(*learner.backend, total.tensor())[0];
  };
  double overlap = 0;
  for (TokenId label = 0; label < kWords; ++label)
    overlap += std::exp(-(lossOf(0, label, 0) + lossOf(1, label, 0)) / 2);
  ASSERT_LT(overlap, 0.999);
  EXPECT_NEAR(learner.loss({.labelSmoothing = 0.1F, .consistency = 5}, batchWith(2)),
              (lossOf(0, 2, 0.1F) + lossOf(1, 2, 0.1F)) / 2 - 5 * std::log(overlap), 1e-4);
}

void expectFiniteDifferences(const ObjectiveSettings& settings) {
  const Batch batch = annotatedBatch(4);
  Learner learner(withDropout());
  const Tensor place = learner.model->parameters().values(0);
  const std::vector<float> weights = download<float>(*learner.backend, place);
  learner.loss(settings, batch);
  const std::vector<float> gradients = learner.gradients();
  const auto sign = [](int64_t i) { return random::key(i) % 2 == 0 ? 1.0F : -1.0F; };
  for (const auto& named : learner.model->parameters().parts()) {
    const Parameters::Part& part = named.second;
    const auto lossAt = [&](float step) {
      std::vector<float> moved = weights;
      for (int64_t i = part.offset; i < part.offset + part.rows * part.cols; ++i) moved[i] += step * sign(i);
      upload(*learner.backend, place, moved);
      return learner.loss(settings, batch);
    };
    double slope = 0;
    for (int64_t i = part.offset; i < part.offset + part.rows * part.cols; ++i) slope += gradients[i] * sign(i);
    EXPECT_NEAR(slope, (lossAt(1e-3F) - lossAt(-1e-3F)) / 2e-3, 0.02 + 0.005 * std::abs(slope)) << named.first;
  }
}

TEST(Objective, EveryTensorsGradientMatchesFiniteDifferences) {
  expectFiniteDifferences({0.1F, 2, Combination::Scaled, true});
  expectFiniteDifferences({.labelSmoothing = 0.1F, .unlikelihood = true, .consistency = 1});
}

TEST(Objective, CheckpointingSavesMemoryAndChangesNoBit) {
  const Batch batch = annotatedBatch(30);
  const std::vector<std::function<void(ModelSettings&)>> variants{
      [](ModelSettings&) {},
      [](ModelSettings& s) { s.preprocess = "n", s.postprocess = "dh", s.postprocessTop = "an"; },
      [](ModelSettings& s) { s.selfLayer = DecoderSelfKind::Average, s.average.width = 20; },
      [](ModelSettings& s) { s.selfLayer = DecoderSelfKind::Recurrent, s.recurrent.decoderCell = CellType::Ssru; },
      [](ModelSettings& s) { s.encoder.family = s.decoder.family = Family::Recurrent; },
      [](ModelSettings& s) {
        s.encoder.family = s.decoder.family = Family::Recurrent;
        s.recurrent.encoderCell = s.recurrent.decoderCell = CellType::Lstm;
        s.recurrent.skip = s.recurrent.normalizes = true;
      }};
  for (size_t variant = 0; variant < variants.size(); ++variant) {
    SCOPED_TRACE(variant);
    ModelSettings settings = withDropout();
    settings.encoder.layers = settings.decoder.layers = 6;
    settings.recurrent.width = kWidth;
    variants[variant](settings);
    Learner learner(settings);
    const double loss = learner.loss({}, batch);
    const std::vector<float> gradients = learner.gradients();
    const int64_t bytes = learner.graph.plannedBytes();
    EXPECT_EQ(learner.loss({.gradientCheckpointing = true}, batch), loss);
    EXPECT_TRUE(learner.gradients() == gradients);
    EXPECT_LT(learner.graph.plannedBytes(), bytes / 2);

    const double consistent = learner.loss({.consistency = 2}, batch.slice(0, 3));
    const std::vector<float> ofBoth = learner.gradients();
    EXPECT_EQ(learner.loss({.gradientCheckpointing = true, .consistency = 2}, batch.slice(0, 3)), consistent);
    EXPECT_TRUE(learner.gradients() == ofBoth);
  }
}

TEST(InitialWeights, TensorsThatThePretrainedModelLacksComeFromTheSeed) {
  const ScratchFolder folder;
  const auto vocabulary = loadVocabulary(folder.write("v.txt", "</s>\n<unk>\n"), kWords);
  const Learner old(smallModel());
  const ModelSettings reshaped =
      smallModel([](ModelSettings& s) { s.encoder.layers = 3, s.decoder.layers = s.alignmentLayer = 1; });
  Learner tuned(reshaped);
  setInitialWeights(*tuned.backend, *tuned.model, {old.save(folder / "old.npz")}, {vocabulary, vocabulary}, 9);
  const Learner seeded(reshaped);
  seeded.model->parameters().initialise(9);
  for (const auto& [name, part] : tuned.model->parameters().parts()) {
    EXPECT_EQ(tuned.values(name), (name.starts_with("encoder_l3") ? seeded : old).values(name)) << name;
  }
}

TEST(InitialWeights, WeightsFollowTheirTokens) {
  const ScratchFolder folder;
  const std::string oldPath = folder.write("old.txt", "</s>\n<unk>\na\nb\nab\nc\n");
  const auto current = loadVocabulary(folder.write("new.txt", "c\n<unk>\n</s>\nabc\nz\n"));
  const std::vector<Tokens> sources{{5}, {1}, {0}, {4, 5}, {0, 1, 2, 3, 4, 5}};
  for (const bool byColumns : {false, true}) {
    ModelSettings settings = smallModel([&](ModelSettings& s) { s.outputStoredByColumns = byColumns; });
    const Learner old(settings);
    const Tensor bias = old.model->outputLayer().bias.values;
    upload(*old.backend, bias, std::vector<float>{1, 2, 4, 8, 16, 32, 64, 64, 64, 64, 64, 64});
    settings.sourceVocabulary = settings.targetVocabulary = current->size();
    Learner tuned(settings);
    setInitialWeights(*tuned.backend, *tuned.model, {old.save(folder / "old.npz"), {oldPath, oldPath}},
                      {current, current}, 9);

    for (const std::string name : {"encoder_Wemb", "decoder_Wemb", "decoder_ff_logit_out_b",
                                   byColumns ? "decoder_ff_logit_out_W" : "decoder_ff_logit_out_Wt"}) {
      const std::vector<float> before = old.values(name);
      const std::vector<float> after = tuned.values(name);
      const size_t width = before.size() / kWords;
      ASSERT_EQ(after.size(), sources.size() * width);
      for (size_t i = 0; i < after.size(); ++i) {
        double sum = 0;
        for (const TokenId source : sources[i / width]) sum += before[source * width + i % width];
        ASSERT_NEAR(after[i], sum / static_cast<double>(sources[i / width].size()), 1e-6) << name << " " << i;
      }
    }
  }
}

TEST(EmbeddingVectors, MissingRowsAreNormalAndSeeded) {
  const ScratchFolder folder;
  const std::string path = folder.write("e.txt",
                                        "\xEF\xBB\xBF"
                                        "3 2\r\n1 0.5 -2e0 \r\n\r\n9000 1 1\r\n0\t+3\t1e-60");
  EmbeddingVectors vectors(path, 4998, 2, 1);
  EXPECT_EQ(std::vector(vectors.values.begin(), vectors.values.begin() + 4), (std::vector<float>{3, 0, 0.5F, -2}));
  EXPECT_EQ(std::pair(vectors.rowsRead, vectors.rowsBeyondTable), (std::pair<int64_t, int64_t>{2, 1}));
  EXPECT_EQ(vectors.values, EmbeddingVectors(path, 4998, 2, 1).values);
  EXPECT_NE(vectors.values, EmbeddingVectors(path, 4998, 2, 2).values);
  const auto moment = [&](int power, size_t first) {
    double sum = 0;
    for (size_t i = first; i < vectors.values.size(); ++i) sum += std::pow(vectors.values[i], power);
    return sum;
  };
  const double drawn = static_cast<double>(vectors.values.size()) - 4;
  constexpr double kDeviation = 0.02;  // sqrt(2 / (rows + width))
  EXPECT_NEAR(moment(1, 4) / drawn / kDeviation, 0, 0.05);
  EXPECT_NEAR(moment(2, 4) / drawn / std::pow(kDeviation, 2), 1, 0.05);
  EXPECT_NEAR(moment(4, 4) / drawn / std::pow(kDeviation, 4), 3, 0.3);
  vectors.normalize();
  EXPECT_NEAR(moment(2, 0), 1, 1e-6);
  EXPECT_NEAR(vectors.values[0] / vectors.values[2], 6, 1e-5);
}

}  // namespace
}  // namespace verso::test
