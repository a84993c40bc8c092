#include "config/plan/plan.h"

#include <utility>

#include "common/text.h"

namespace verso {

void Plan::choose(std::string_view name, Values values) {
  if (!isOpen(name)) {
    overridden_.emplace_back(name);
    return;
  }
  const Config choice = Config(kTrain).with(name, std::move(values), "the automatic plan").asPreset();
  choices_ = choice.over(choices_);
  config_ = choice.over(config_);
}

void Plan::explain(std::string_view topic, const std::string& choice, const std::string& reason) {
  const Values given = std::exchange(overridden_, {});
  listing_.add(topic,
               fmt::format("{}: {}{}", choice, reason, given.empty() ? "" : "; " + join(given, ", ") + " as given"));
}

Config beforePlan(const Config& config) {
  return config.over(Config::ofFlags(kTrain, {{"transformer-heads", {"1"}}, {"max-length", {"1024"}}}).asPreset());
}

double roughly(double number) {
  return std::stod(fmt::format("{:.1e}", number));
}

}  // namespace verso
