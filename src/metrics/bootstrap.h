#pragma once

#include <optional>

#include "metrics/text_metrics.h"

namespace verso {

/// Paired bootstrap resampling (Koehn, 2004), with sacreBLEU's number of samples, and its interval and p-value.
struct Bootstrap {
  static constexpr int kSamples = 1000;

  struct Estimate {
    double score = 0;
    double margin = 0;  ///< Half the width of the interval that holds 95% of the samples.
    /// How often chance alone gives so large a difference from the first system. That system itself has none.
    std::optional<double> pValue;
  };

  /// One for each system, which is a translation of every line. All are measured on the same samples of the lines.
  static std::vector<Estimate> compare(const TextMetric& metric, const std::vector<std::vector<std::string>>& systems,
                                       const std::vector<std::string>& references);
};

}  // namespace verso
