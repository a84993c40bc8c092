#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>

#include "standin/streams.h"

namespace verso::standin {

/// Carries letters between the ranks of an NCCL job: in memory within a process, and as temporary files between
/// processes. The runtime's lock must be held.
class Mail {
 public:
  /// Letters of one lane between two ranks are numbered in the order in which they are written.
  enum class Lane : uint8_t { Greeting, Collective, Offer, Demand };
  struct Address {
    int from;
    int to;
    Lane lane;
    int64_t number;

    bool operator<(const Address& other) const {
      return std::tie(from, to, lane, number) < std::tie(other.from, other.to, other.lane, other.number);
    }
  };

  explicit Mail(std::string job) : job_(std::move(job)) {}

  void addLocalRank(int rank) { local_.insert(rank); }
  int localRanks() const { return static_cast<int>(local_.size()); }

  /// The address of the next letter that a rank writes, and of the next that it reads.
  Address nextToWrite(int from, int to, Lane lane) { return {from, to, lane, written_[{from, to, lane}]++}; }
  Address nextToRead(int from, int to, Lane lane) { return {from, to, lane, read_[{from, to, lane}]++}; }

  /// Says that a letter will have been posted once a stream has come this far.
  void announce(const Address& address, const Event& posted);
  void post(const Address& address, std::string text);
  /// Runs the writer's stream as far as the letter, if it is in this process.
  bool hasArrived(const Address& address);
  std::string take(const Address& address);

  /// Removes the job's unread files.
  void discard() const;

 private:
  std::string fileOf(const Address& address) const;

  std::string job_;
  std::set<int> local_;
  std::map<std::tuple<int, int, Lane>, int64_t> written_;
  std::map<std::tuple<int, int, Lane>, int64_t> read_;
  std::map<Address, Event> announced_;
  std::map<Address, std::string> arrived_;
};

}  // namespace verso::standin
