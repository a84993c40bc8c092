#include "graph/graph.h"

#include <algorithm>
#include <limits>

namespace verso {
namespace {

constexpr int kForever = std::numeric_limits<int>::max();

}  // namespace

Tensor Graph::Binder::operator()(const Expr& expr) const {
  if (!expr) return {};
  if (!running_ && graph_.storages_[expr.id].home == Home::Arena) {
    const int step = static_cast<int>(graph_.steps_.size());
    Lifetime& lifetime = graph_.lifetimes_[expr.id];
    if (lifetime.bytes == 0) lifetime.first = step;
    lifetime.bytes = expr.rows * expr.cols * sizeOf(expr.type);
    lifetime.last = std::max(lifetime.last, step);
  }
  return graph_.result(expr);
}

Tensor Graph::Binder::operator()(const ParameterGradient& gradient) const {
  if (gradient && !running_) graph_.gradientUses_.push_back({gradient.outsideGraph(), graph_.steps_.size()});
  return gradient.outsideGraph();
}

void Graph::reset(Mode mode) {
  mode_ = mode;
  places_ = 0;
  storages_.clear();
  lifetimes_.clear();
  constants_.clear();
  steps_.clear();
  backwardRules_.clear();
  gradientUses_.clear();
  milestones_.clear();
  plan_.reset();
}

Expr Graph::add(const Storage& storage, Type type, int64_t rows, int64_t cols) {
  storages_.push_back(storage);
  lifetimes_.emplace_back();
  plan_.reset();
  return {static_cast<int>(storages_.size()) - 1, type, rows, cols};
}

Expr Graph::allocate(int64_t rows, int64_t cols, Type type) {
  return add({Home::Arena}, type, rows, cols);
}

Expr Graph::constant(std::span<const std::byte> bytes, Type type, int64_t rows, int64_t cols) {
  const int64_t offset = constantBytes();
  constants_.resize(offset);
  constants_.insert(constants_.end(), bytes.begin(), bytes.end());
  return add({.home = Home::Constants, .constantOffset = offset}, type, rows, cols);
}

Expr Graph::external(const Tensor& tensor) {
  return add({.home = Home::External, .address = tensor.data}, tensor.type, tensor.rows, tensor.cols);
}

Dropout Graph::dropout(float rate, const Expr& tokenKeys) {
  return training() && rate > 0 ? Dropout{rate, tokenKeys, places_++} : Dropout{};
}

void Graph::onBackward(const Expr& result, std::function<void(Expr)> rule) {
  if (training()) backwardRules_.emplace_back(result, std::move(rule));
}

GradientSlot Graph::gradientOf(const Expr& expr) {
  if (!expr) return {};
  if (const Expr existing = storages_[expr.id].gradient) return {existing, true};
  const Expr fresh = allocate(expr.rows, expr.cols, expr.type);
  storages_[expr.id].gradient = fresh;
  return {fresh, false};
}

void Graph::backward() {
  for (; !backwardRules_.empty(); backwardRules_.pop_back()) {
    const auto& [result, rule] = backwardRules_.back();
    if (const Expr gradient = storages_[result.id].gradient) rule(gradient);
  }
}

void Graph::whenComplete(const Tensor& gradients, std::function<void()> action) {
  const auto startsBeforeEndOf = [](const Tensor& a, const Tensor& b) {
    return a.row<float>() < b.row<float>() + b.size();
  };
  size_t stepsBefore = milestones_.empty() ? 0 : milestones_.back().stepsBefore;
  for (const auto& [used, step] : gradientUses_) {
    if (startsBeforeEndOf(used, gradients) && startsBeforeEndOf(gradients, used))
      stepsBefore = std::max(stepsBefore, step + 1);
  }
  milestones_.push_back({stepsBefore, std::move(action)});
}

void Graph::keep(const Expr& expr) {
  lifetimes_[expr.id].last = kForever;
  plan_.reset();
}

int64_t Graph::plannedBytes() {
  if (!plan_) plan_ = planMemory(lifetimes_);
  return constantBytes() + plan_->bytes;
}

bool Graph::fits() {
  return plannedBytes() <= arenaBytes_ || plannedBytes() <= arenaBytes_ + backend_.availableBytes();
}

void Graph::run() {
  if (const int64_t needed = plannedBytes(); needed > arenaBytes_) {
    arena_ = {};
    arenaBytes_ = 0;
    // The headroom ends the growth after a few batches.
    const int64_t bytes = needed + std::clamp<int64_t>((backend_.availableBytes() - needed) / 2, 0, needed);
    arena_ = Buffer(backend_, Type::Float32, 1, divideUp(bytes, sizeOf(Type::Float32)));
    arenaBytes_ = bytes;
  }
  auto* arena = arena_.tensor().row<std::byte>();
  for (size_t id = 0; id < storages_.size(); ++id) {
    Storage& storage = storages_[id];
    if (storage.home == Home::Constants) storage.address = arena + storage.constantOffset;
    if (storage.home == Home::Arena) storage.address = arena + constantBytes() + plan_->offsets[id];
  }
  if (!constants_.empty()) backend_.upload(arena, constants_);
  size_t done = 0;
  for (const Milestone& milestone : milestones_) {
    runSteps(done, milestone.stepsBefore);
    done = milestone.stepsBefore;
    milestone.action();
  }
  runSteps(done, steps_.size());
}

void Graph::runSteps(size_t first, size_t end) {
  if (first == end) return;
  backend_.beginPass();
  for (size_t step = first; step < end; ++step) steps_[step]();
  backend_.endPass();
}

Tensor Graph::result(const Expr& expr) {
  return Tensor::dense(storages_[expr.id].address, expr.type, expr.rows, expr.cols);
}

}  // namespace verso
