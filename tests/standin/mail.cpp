#include "standin/mail.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "standin/standin.h"

namespace verso::standin {

namespace fs = std::filesystem;

void Mail::announce(const Address& address, const Event& posted) {
  if (local_.contains(address.to)) announced_[address] = posted;
}

void Mail::post(const Address& address, std::string text) {
  if (local_.contains(address.to)) {
    announced_.erase(address);
    arrived_[address] = std::move(text);
    return;
  }
  const std::string file = fileOf(address);
  if (!(std::ofstream(file + ".part", std::ios::binary) << text << std::flush)) fail("cannot write " + file);
  std::error_code discardedByAnAbort;
  fs::rename(file + ".part", file, discardedByAnAbort);
}

bool Mail::hasArrived(const Address& address) {
  if (const auto found = announced_.find(address); found != announced_.end()) tryRunUpTo(Event(found->second));
  if (arrived_.contains(address) || local_.contains(address.from)) return arrived_.contains(address);

  std::ifstream file(fileOf(address), std::ios::binary | std::ios::ate);
  if (!file) return false;
  std::string& text = arrived_[address];
  text.resize(file.tellg());
  file.seekg(0).read(text.data(), std::ssize(text));
  fs::remove(fileOf(address));
  return true;
}

std::string Mail::take(const Address& address) {
  return std::move(arrived_.extract(address).mapped());
}

void Mail::discard() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::temp_directory_path())) {
    std::error_code takenMeanwhile;
    if (entry.path().filename().string().starts_with(job_ + "-")) fs::remove(entry.path(), takenMeanwhile);
  }
}

std::string Mail::fileOf(const Address& address) const {
  return fs::temp_directory_path() /
         fmt::format("{}-{}-{}-{}-{}", job_, address.from, address.to, static_cast<int>(address.lane), address.number);
}

}  // namespace verso::standin
