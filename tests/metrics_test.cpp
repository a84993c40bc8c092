#include <gtest/gtest.h>

#include "metrics/bootstrap.h"

namespace verso {
namespace {

using Lines = std::vector<std::string>;

double bleu(const Lines& hypotheses, const Lines& references, BleuTokenizer tokenizer = BleuTokenizer::Mteval13a) {
  return TextMetric::bleu(tokenizer).score(hypotheses, references);
}

double chrf(const Lines& hypotheses, const Lines& references) {
  return TextMetric::chrf().score(hypotheses, references);
}

// The expected values come from sacreBLEU 2.6.0 with its defaults.

TEST(TranslationMetrics, PunctuationNumbersAndEmptyLines) {
  const Lines hypotheses{"Der Hund läuft um 3.5 km/h, sagt's \"Anna\" (12-jährig).", "A &amp; B kosten 1,000$...", "",
                         "Zwei\u00A0Männer - ein Boot."};
  const Lines references{"Der Hund rennt mit 3.5 km/h, sagt's \"Anna\" (12-jährig).", "A & B kosten 1,000 $.",
                         "Nichts.", "Zwei Männer und ein Boot."};
  EXPECT_NEAR(bleu(hypotheses, references), 73.178928, 1e-6);
  EXPECT_NEAR(chrf(hypotheses, references), 73.040881, 1e-6);
}

TEST(TranslationMetrics, OrdersWithoutAMatchAndAShortHypothesis) {
  const Lines hypotheses{"ein kleiner Hund und die Katze"};
  const Lines references{"die Katze sieht, wie ein großer Hund bellt"};
  EXPECT_NEAR(bleu(hypotheses, references), 11.708995, 1e-6);
  EXPECT_NEAR(chrf(hypotheses, references), 33.582279, 1e-6);
}

TEST(TranslationMetrics, LinesShorterThanTheOrders) {
  const Lines hypotheses{"abc de"};
  const Lines references{"abd"};
  EXPECT_NEAR(bleu(hypotheses, references), 0.000000, 1e-6);
  EXPECT_NEAR(chrf(hypotheses, references), 43.367347, 1e-6);
}

/// BLEU with each tokenizer in turn, and then chrF.
void expectScores(const Lines& hypotheses, const Lines& references, const std::vector<double>& expected) {
  for (size_t i = 0; i < 4; ++i)
    EXPECT_NEAR(bleu(hypotheses, references, static_cast<BleuTokenizer>(i)), expected[i], 1e-6) << i;
  EXPECT_NEAR(chrf(hypotheses, references), expected[4], 1e-6);
}

TEST(TranslationMetrics, Chinese) {
  expectScores({"他说：“我们有3.5个 iPhone—好吗？”𠀀𠀁", ".5 米，很长。"},
               {"她说：“我们有3.5个iPhone—行吗？”𠀀𠀂", ".5米，不长。"}, {0, 61.082015, 74.683632, 0, 69.073681});
}

TEST(TranslationMetrics, JapaneseAndThai) {
  expectScores({"猫はソファで\u3000寝ています。", "แมวนอนบนโซฟา"}, {"猫がソファの上で寝ている。", "แมวนอนอยู่บนโซฟา"},
               {0, 9.624538, 48.527531, 0, 40.24805});
}

TEST(TranslationMetrics, UnicodeSpacesAndRunsOfPunctuation) {
  expectScores({"a\u2003b\u00A0c\037d\u200Be 1.,2 x..y 5-6- &amp;lt; <skipped>f.\u0085"},
               {"a b c d e 1., 2 x.. y 5 - 6- < f ."}, {80.569206, 55.241151, 41.220068, 9.111822, 60.269962});
}

TEST(TranslationMetrics, PunctuationOfOtherScripts) {
  const Lines hypotheses{"वह 3.5 किलो चावल लाया, और घर गया।", "قال: «السعر ٥٠$، أليس كذلك؟!» 12. ", "a..b (1,2)"};
  const Lines references{"वह 3.5 किलो आटा लाया और घर गया।", "قال: «السعر ٥٠ $، أليس كذلك؟» 12.", "a . . b ( 1,2 )"};
  EXPECT_NEAR(bleu(hypotheses, references, BleuTokenizer::International), 66.171826, 1e-6);
}

TEST(TranslationMetrics, InvalidUtf8CountsByteByByte) {
  const Lines lines{"\xE4 \x80\x80 a \xF0\x9F \xFF"};
  expectScores(lines, lines, {100, 100, 100, 100, 100});
}

TEST(TranslationMetrics, TheTokenizerFollowsTheReferences) {
  EXPECT_STREQ(nameOf(tokenizerFor({})), "13a");
  EXPECT_STREQ(nameOf(tokenizerFor({"The sign reads 出口, which means exit."})), "13a");
  EXPECT_STREQ(nameOf(tokenizerFor({"고양이가 소파 위에서 잔다."})), "13a");
  EXPECT_STREQ(nameOf(tokenizerFor({"我用 Microsoft Windows 工作。", "这个牌子上写着の字。"})), "zh");
  EXPECT_STREQ(nameOf(tokenizerFor({"猫がソファの上で寝ている。"})), "char");
  EXPECT_STREQ(nameOf(tokenizerFor({"แมวนอนอยู่บนโซฟา"})), "char");
  EXPECT_STREQ(nameOf(tokenizerFor({"བཀྲ་ཤིས་བདེ་ལེགས། ཁྱེད་རང་སྐུ་གཟུགས་བདེ་པོ་ཡིན་པས།"})), "char");
  EXPECT_STREQ(nameOf(tokenizerFor({"bɔ̃ʒuʁ", "ʃa"})), "char");
  EXPECT_STREQ(nameOf(tokenizerFor({"वह घर गया।"})), "intl");
  EXPECT_STREQ(nameOf(tokenizerFor({"„Ja“ – sagte er…"})), "13a");
}

TEST(TranslationMetrics, ExactLinesIgnoreOnlyOuterSpacesAndUnicodeForms) {
  EXPECT_EQ(TextMetric::exactLines().score({"café ", "a b", "A", ""}, {"cafe\u0301", "a  b", "a", ""}), 50);
}

TEST(Bootstrap, FindsTheSpreadOfAShareAndTellsChanceFromAGain) {
  constexpr size_t kLines = 400;
  const auto rightIn = [](size_t first, size_t end) {
    Lines lines(kLines, "wrong");
    for (size_t line = first; line < end; ++line) lines[line] = "right";
    return lines;
  };
  const auto estimates =
      Bootstrap::compare(TextMetric::exactLines(),
                         {rightIn(0, 200), rightIn(0, 200), rightIn(0, 220), rightIn(100, 304)}, rightIn(0, kLines));
  EXPECT_EQ(estimates[0].score, 50);
  EXPECT_NEAR(estimates[0].margin, 1.96 * 50 / 20, 0.5);
  EXPECT_FALSE(estimates[0].pValue);
  EXPECT_EQ(estimates[1].pValue, 1);
  // This gain is within the margin, but the systems differ in no other line.
  EXPECT_LT(estimates[2].pValue, 0.01);
  EXPECT_GT(estimates[3].pValue, 0.2);
}

}  // namespace
}  // namespace verso
