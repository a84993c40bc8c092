// What becomes of text on its way into a model and out of it.

#include <algorithm>
#include <numeric>

#include "common/staged_file.h"
#include "common/text.h"
#include "common/utf8.h"
#include "data/line_sample.h"
#include "data/subwords.h"
#include "data/survey.h"
#include "scratch_folder.h"
#include "search/joining.h"
#include "tensors/functional/random.h"

namespace verso::test {
namespace {

using Lines = std::vector<std::string>;

std::shared_ptr<const Vocabulary> vocabularyOf(const Lines& lines, const char* name, const VocabularyRecipe& recipe) {
  const ScratchFolder folder;
  const auto visitLines = [&](const LineVisitor& visit) { std::ranges::for_each(lines, visit); };
  replaceFile(folder / name, buildVocabulary(name, visitLines, recipe));
  return loadVocabulary(folder / name);
}

std::shared_ptr<const Vocabulary> piecesOf(const Lines& lines, int size, const std::string& options = "") {
  return vocabularyOf(lines, "v.spm", {size, "--num_threads=1 " + options});
}

bool hasBytes(const Vocabulary& vocabulary, const Tokens& tokens) {
  return std::ranges::any_of(tokens, [&](TokenId id) { return vocabulary.isByte(id); });
}

TEST(BuiltVocabulary, GivesTextBackAsItWasWritten) {
  const Lines lines{"你好，世界！",    "tʰ a",     "ทำ", "5\u00A0m²…", "\u1112\u1161\u11AB ﬁn",
                    "  if x:  \tpass", "e\u0301 é"};
  for (const char* options : {"", "--model_type=bpe", "--user_defined_symbols=<b>"}) {
    const auto vocabulary = piecesOf(lines, 600, options);
    for (const std::string& line : lines) {
      EXPECT_EQ(vocabulary->decode(vocabulary->encode(line)), line) << options;
      EXPECT_FALSE(hasBytes(*vocabulary, vocabulary->encode(line))) << line;
    }
    EXPECT_EQ(vocabulary->decode(vocabulary->encode("unseen 😀 ǂ")), "unseen 😀 ǂ");
  }
  EXPECT_EQ(piecesOf({"m²"}, 600, "--normalization_rule_name=nfkc")->encode("m²"), piecesOf({"m2"}, 600)->encode("m2"));
}

TEST(BuiltVocabulary, LearnsFromLongLinesAndFromMoreCharactersThanItHasRoomFor) {
  std::string line = "\u2585";
  for (uint64_t i = 0; i < 6000; ++i) utf8::append(line, 0x4E00 + random::key(i) % (i % 2 == 0 ? 20 : 2000));
  const auto vocabulary = piecesOf({line}, 600);
  EXPECT_LE(vocabulary->size(), 600);
  EXPECT_EQ(vocabulary->decode(vocabulary->encode(line)), line);
  EXPECT_FALSE(hasBytes(*vocabulary, vocabulary->encode("一丁丂七")));
}

TEST(Tokenizer, ReadsEquivalentSourcesAlikeAndTargetsAsWritten) {
  const std::string composed = "café 한";
  const std::string decomposed = "cafe\u0301 \u1112\u1161\u11AB";
  for (const std::string& learnt : {composed, decomposed}) {
    for (const auto& vocabulary : {piecesOf({learnt}, 600), vocabularyOf({learnt}, "v.yml", {})}) {
      const Tokenizer tokenizer{.vocabularies = {vocabulary, vocabulary}, .sources = 1};
      for (const std::string& text : {composed, decomposed, composed + " \t"})
        EXPECT_EQ(tokenizer.split(text, 0), vocabulary->encode(learnt)) << text;
      EXPECT_NE(tokenizer.split(composed, 1), tokenizer.split(decomposed, 1));
    }
  }
  const Tokenizer tokenizer{.vocabularies = {piecesOf({"a fine day"}, 600)}, .sources = 1};
  EXPECT_EQ(tokenizer.split("a\u00A0ﬁne\tday", 0), tokenizer.split("a fine day", 0));
}

TEST(Tokenizer, ChangesOnlyTheCharactersThatTheVocabularyLacks) {
  const auto vocabulary = piecesOf({"a 10² 102 é o\u0308 e\u0301"}, 600);
  const Tokenizer tokenizer{.vocabularies = {vocabulary}, .sources = 1};
  EXPECT_EQ(tokenizer.split("a\u00A010²", 0), vocabulary->encode("a 10²"));
  EXPECT_EQ(tokenizer.split("öé", 0), vocabulary->encode("o\u0308é"));
}

TEST(BuiltVocabulary, HasOneTokenForALanguageTag) {
  const auto vocabulary = piecesOf({">>deu<< a dog", ">>fra<< a cat"}, 600);
  for (const std::string tag : {">>deu<<", ">>fra<<"}) {
    const Tokens tokens = vocabulary->encode(tag + " a dog");
    EXPECT_EQ(vocabulary->token(tokens[0]), "▁" + tag);
    EXPECT_EQ(Tokens(tokens.begin() + 1, tokens.end()), vocabulary->encode("a dog"));
    EXPECT_EQ(vocabulary->decode(tokens), tag + " a dog");
  }
}

TEST(BuiltVocabulary, OfCharactersSplitsKoreanIntoLettersAndJoinsThemAgain) {
  const auto vocabulary = vocabularyOf({"한글 the the the", "나"}, "v.spm", {.size = 600, .ofCharacters = true});
  EXPECT_EQ(vocabulary->encode("the").size(), 4);
  const Tokens unseenSyllable = vocabulary->encode("갈");
  EXPECT_EQ(unseenSyllable.size(), 4);
  EXPECT_FALSE(hasBytes(*vocabulary, unseenSyllable));
  EXPECT_EQ(vocabulary->decode(vocabulary->encode("갈 한글 뷁 x")), "갈 한글 뷁 x");
}

TEST(LineSample, IsUniformAndWithinItsLimits) {
  for (const auto& [maxLines, maxBytes, kept] : {std::tuple{0, 0, 9000}, {500, 0, 500}, {500, 1203, 300}}) {
    LineSample sample(maxLines, maxBytes, /*seed=*/1);
    for (int line = 1000; line < 10000; ++line) sample.add(std::to_string(line));
    const Lines lines = sample.take();
    ASSERT_EQ(lines.size(), kept);
    EXPECT_TRUE(std::ranges::is_sorted(lines));
    EXPECT_NEAR(std::stoi(lines[kept / 2]), 5500, 600);
  }
}

/// The parts of a line as text, with | between them.
std::string partsOf(const std::string& line, const std::shared_ptr<const Vocabulary>& vocabulary, int maxLength) {
  Lines texts;
  for (Tokens& part : LongLine(line, {.vocabularies = {vocabulary}, .maxLength = maxLength, .sources = 1}).parts) {
    EXPECT_EQ(part.back(), vocabulary->endId());
    part.pop_back();
    texts.push_back(vocabulary->decode(part));
  }
  return join(texts, "|");
}

TEST(LongLine, IsSplitIntoSentencesAndThenIntoHalves) {
  const auto partsOfWords = [](const std::string& line, int maxLength) {
    return partsOf(line, vocabularyOf({line}, "v.yml", {}), maxLength);
  };
  EXPECT_EQ(partsOfWords("It is 3.5 km.  Is it?  Yes, e.g. here.", 6), "It is 3.5 km.|Is it?|Yes, e.g. here.");
  EXPECT_EQ(partsOfWords("a b c . d e ! f", 6), "a b c .|d e !|f");
  EXPECT_EQ(partsOfWords("a b c d e f g h", 4), "a b|c d|e f|g h");
  EXPECT_EQ(partsOfWords(">>deu<< A ob. C od.", 4), ">>deu<< A ob.|>>deu<< C od.");
  EXPECT_EQ(partsOfWords("<2fr> __bt__ A ob. C od.", 4), "<2fr> __bt__ A ob.|<2fr> __bt__ C od.");
  EXPECT_EQ(partsOfWords("Mr. J. Li came. Am 3. Mai kam er.", 9), "Mr. J. Li came.|Am 3. Mai kam er.");
  EXPECT_EQ(partsOfWords("a b", 1), "a|b");
  EXPECT_EQ(partsOf("你好。世界！", piecesOf({"你好。世界！"}, 600, "--model_type=char"), 6), "你好。|世界！");
}

TEST(LongLine, IsNeededForSeveralSentencesBeyondTheLengthOfTraining) {
  const auto isNeeded = [](const std::string& line, int splitLength) {
    const Tokenizer tokenizer{.vocabularies = {vocabularyOf({line}, "v.yml", {})}, .splitLength = splitLength};
    const std::vector<int64_t> lines{0};
    return LongLine::isNeeded(line, tokenizer.encode(lines, [&](int64_t, size_t) { return line.c_str(); })[0],
                              tokenizer);
  };
  EXPECT_TRUE(isNeeded("It rains. We stay.", 4));
  EXPECT_FALSE(isNeeded("It rains. We stay.", 5));
  EXPECT_FALSE(isNeeded("It rains. We stay.", 0));
  EXPECT_FALSE(isNeeded("It rains on Mr. Li.", 4));
}

TEST(LongLine, LosesNoCharacter) {
  const Lines units{"a", "B", "語", "ทำ", " ", ". ", "。", "-", "😀", "\t"};
  const auto vocabulary = piecesOf({"a B 語 ทำ . 。 -"}, 600);
  const auto letters = [](const std::string& text) {
    return replaceAll(replaceAll(replaceAll(text, "|", ""), " ", ""), "\t", "");
  };
  for (uint64_t seed = 0; seed < 50; ++seed) {
    std::string line;
    for (uint64_t i = 0; i < 200; ++i) line += units[random::key(seed, i) % (1 + seed % units.size())];
    EXPECT_EQ(letters(partsOf(line, vocabulary, static_cast<int>(1 + seed))), letters(line)) << seed;
  }
}

TEST(LongLine, TranslationsJoinAsIfOfOneSentence) {
  const auto vocabulary = vocabularyOf({">>x<< A ob. C."}, "v.yml", {});
  // Each copies its part, whose tag it ends with, or else starts with.
  const auto copyOf = [](const Tokens& part) {
    Translation copy{{std::vector<float>(part.size(), -1)}, {part.begin(), part.end() - 1}, -1.0F * part.size(), -1};
    for (size_t i = 0; i < part.size(); ++i) copy.alignment.emplace_back(part.size())[i] = 1;
    return copy;
  };
  for (const bool reversed : {false, true}) {
    const Tokenizer tokenizer{.vocabularies = {vocabulary}, .maxLength = 4, .reversed = reversed};
    const LongLine line(">>x<< A ob. C.", tokenizer);
    ASSERT_EQ(line.parts.size(), 2);
    const Translation whole =
        joinTranslations(line, {{copyOf(line.parts[0])}, {copyOf(line.parts[1])}}, 1, 1, reversed)[0];
    EXPECT_EQ(tokenizer.decode(whole.tokens), ">>x<< A ob. >>x<< C.");
    EXPECT_EQ(AlignmentFormat()(whole.alignment), reversed ? "0-0 1-2 2-3 3-1 3-4 4-5" : "0-0 0-3 1-1 2-2 3-4 4-5");
    EXPECT_EQ(whole.tokenScores.size(), whole.tokens.size() + 1);
    EXPECT_EQ(std::accumulate(whole.tokenScores.begin(), whole.tokenScores.end(), 0.0F), -7);
    EXPECT_EQ(std::pair(whole.logProbability, whole.score), std::pair(-7.0F, -1.0F));
  }
}

TEST(LengthLimit, CoversTheTargetsButNotTheirNoise) {
  const auto limitOf = [](const std::vector<std::vector<size_t>>& lengths) {
    Batch batch{{}, std::vector<Sentences>(lengths[0].size())};
    for (const std::vector<size_t>& pair : lengths) {
      batch.lines.push_back(batch.size());
      for (size_t side = 0; side < pair.size(); ++side) batch.sides[side].add(Tokens(pair[side]));
    }
    const LengthLimit limit = lengthLimitFor(batch);
    return std::pair<double, int>(limit.factor, limit.extra);
  };
  std::vector<std::vector<size_t>> usual(2000, {10, 12});
  usual.push_back({2, 100});
  EXPECT_EQ(limitOf(usual), std::pair(3.0, 0));
  EXPECT_EQ(limitOf({{2, 13}}), std::pair(13.0, 0));
  EXPECT_EQ(limitOf({{100, 20}, {2, 20}}), std::pair(3.0, 19));
  EXPECT_EQ(limitOf({{8}, {40}}), std::pair(0.0, 50));
}

TEST(Subwords, AreRecognisedAndJoined) {
  const auto plain = [](const std::string& line) { return joinSubwords(line, subwordsOf({line})); };
  EXPECT_EQ(plain("▁Un like ly , ▁ <0xC3> <0xA9> ."), "Unlikely, é.");
  EXPECT_EQ(plain("un@@ like@@ ly , cut@@"), "unlikely , cut");
  EXPECT_EQ(plain("write to a@b  now "), "write to a@b  now ");
}

}  // namespace
}  // namespace verso::test
