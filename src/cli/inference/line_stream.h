#pragma once

#include "cli/inference/stations.h"
#include "search/scoring.h"

namespace verso::cli {

/// What one line of input gives.
struct Answer {
  std::string text;
  std::string logged;  ///< Of a translation.
  Cost cost;           ///< Of a score.
};

/// A line's text in each stream.
using LineTexts = std::vector<std::string>;

/// The stages of a pass over the input. Only `process` is called from other threads, several at once.
struct LineStream {
  std::function<bool(LineTexts&)> read;  ///< False at the end.
  std::function<bool()> wouldWait;       ///< Whether `read` would, for a line that has not been sent yet.

  int64_t blockSize = 1;  ///< The most lines that are batched together.
  std::function<std::vector<Batch>(int64_t firstLine, const std::vector<LineTexts>& block)> makeBatches;
  std::function<std::vector<Answer>(Station&, const Batch&)> process;

  std::function<void(int64_t line, const Answer&)> emit;  ///< In the order of the input.
  std::function<void()> flush;
};

/// Answers every line. A block is cut short when the input pauses and a station is free, so a program can send a line
/// and wait for its answer. If reading fails, the lines before are answered first.
void answerLines(const LineStream& stream, Stations& stations);

}  // namespace verso::cli
