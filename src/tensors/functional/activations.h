#pragma once

#include <bit>
#include <cstdint>

#include "tensors/functional/rule.h"

namespace verso {

enum class Activation : uint8_t { None, Relu, Swish, Gelu, QuickGelu, Sigmoid, Tanh };

namespace rules {

/// e^x for x up to 88, to about two units in the last place. It is exactly 0 from -88 down; NaN stays NaN.
VERSO_RULE float exp(float x) {
  constexpr float kRounder = 12582912.0F + 127.0F;  // 1.5 * 2^23 rounds to an integer; 127 is the exponent's bias.
  x = x < -88.0F ? -88.0F : x;
  const float shifted = x * 1.44269504F + kRounder;
  const float twos = shifted - kRounder;
  const float r = (x - twos * 0.693359375F) + twos * 2.12194440e-4F;
  const float series =
      1.0F + r * (0.999999707F + r * (0.499991495F + r * (0.166676362F + r * (0.0418979293F + r * 0.00829031470F))));
  return series * std::bit_cast<float>(std::bit_cast<uint32_t>(shifted) << 23);
}

VERSO_RULE float sigmoid(float x) {
  return 1.0F / (1.0F + exp(x < -88.0F ? 88.0F : -x));
}

VERSO_RULE float tanh(float x) {
  return 2.0F * sigmoid(2.0F * x) - 1.0F;
}

/// The standard normal distribution function, from Abramowitz and Stegun's formula 7.1.26 (error 1e-7).
VERSO_RULE float normalCdf(float x) {
  const float t = 1.0F / (1.0F + 0.231641888F * (x < 0 ? -x : x));
  const float series =
      t * (0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  const float tail = 0.5F * series * exp(-0.5F * x * x);
  return x < 0 ? tail : 1.0F - tail;
}

struct Linear {
  VERSO_RULE static float value(float x) { return x; }
  VERSO_RULE static float slope(float /*x*/) { return 1.0F; }
};

struct Relu {
  VERSO_RULE static float value(float x) { return x < 0 ? 0.0F : x; }
  VERSO_RULE static float slope(float x) { return x > 0 ? 1.0F : 0.0F; }
};

struct Swish {
  VERSO_RULE static float value(float x) { return x * sigmoid(x); }
  VERSO_RULE static float slope(float x) {
    const float gate = sigmoid(x);
    return gate * (1.0F + x * (1.0F - gate));
  }
};

struct Gelu {
  VERSO_RULE static float value(float x) { return x * normalCdf(x); }
  VERSO_RULE static float slope(float x) { return normalCdf(x) + x * 0.398942280F * exp(-0.5F * x * x); }
};

/// What `gelu` meant before Marian 1.12.3.
struct QuickGelu {
  VERSO_RULE static float value(float x) { return x * sigmoid(1.702F * x); }
  VERSO_RULE static float slope(float x) { return Swish::slope(1.702F * x); }
};

struct Sigmoid {
  VERSO_RULE static float value(float x) { return sigmoid(x); }
  VERSO_RULE static float slope(float x) {
    const float gate = sigmoid(x);
    return gate * (1.0F - gate);
  }
};

struct Tanh {
  VERSO_RULE static float value(float x) { return tanh(x); }
  VERSO_RULE static float slope(float x) { return 4.0F * Sigmoid::slope(2.0F * x); }
};

/// Calls `use` with the rule of an activation. Back ends instantiate their kernels from this list.
template <class Use>
void visit(Activation activation, Use&& use) {
  switch (activation) {
    case Activation::None:
      return use(Linear{});
    case Activation::Relu:
      return use(Relu{});
    case Activation::Swish:
      return use(Swish{});
    case Activation::Gelu:
      return use(Gelu{});
    case Activation::QuickGelu:
      return use(QuickGelu{});
    case Activation::Sigmoid:
      return use(Sigmoid{});
    case Activation::Tanh:
      return use(Tanh{});
  }
}

}  // namespace rules
}  // namespace verso
