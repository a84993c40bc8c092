#pragma once

#include "models/history.h"

// The two halves that models are put together from. Each family has one of each.
namespace verso {

class Encoder {
 public:
  virtual ~Encoder() = default;

  /// Of its result.
  virtual int width() const = 0;
  virtual Expr operator()(Graph& graph, const Expr& embedded, const Rows& rows) const = 0;
};

/// A source as a decoder needs it.
struct Source {
  Ranges sentences;
  std::vector<Expr> views;  ///< From Decoder::read.
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  /// All that depends on one encoded source and not on the target. Decoding computes it once for all steps.
  virtual std::vector<Expr> read(Graph& graph, size_t source, const Expr& encoded, const Rows& rows) const = 0;

  /// For whole sentences, or with a history for one step.
  virtual Prediction operator()(Graph& graph, const Expr& embedded, const Rows& rows,
                                const std::vector<Source>& sources, History* history) const = 0;
};

}  // namespace verso
