#include "data/corpus.h"

#include <zlib.h>

#include "common/error.h"

namespace verso {

ParallelReader::ParallelReader(const TextSource& source) : readers_(source.paths.begin(), source.paths.end()) {}

bool ParallelReader::next(std::vector<std::string>& lines) {
  lines.resize(readers_.size());
  const bool found = readers_[0].next(lines[0]);
  for (size_t stream = 1; stream < readers_.size(); ++stream) {
    if (readers_[stream].next(lines[stream]) == found) continue;
    LineReader& longer = readers_[found ? 0 : stream];
    for (std::string skipped; longer.next(skipped);) {
    }
    throw Error("{} has {} lines but {} has {}; parallel files need one line for each sentence", readers_[0].path(),
                readers_[0].linesRead(), readers_[stream].path(), readers_[stream].linesRead());
  }
  return found;
}

Corpus::Corpus(const TextSource& source) : paths_(source.paths) {
  ParallelReader reader(source);
  for (std::vector<std::string> lines; reader.next(lines);) {
    for (const std::string& line : lines) {
      text_.append(line).push_back('\n');
      starts_.push_back(text_.size());
    }
  }
  require(size() > 0, "{} is empty", paths_.front());
}

std::string_view Corpus::text(int64_t line, size_t stream) const {
  const size_t index = line * paths_.size() + stream;
  return std::string_view(text_).substr(starts_[index], starts_[index + 1] - starts_[index] - 1);
}

uint32_t Corpus::checksum() const {
  return crc32_z(0, reinterpret_cast<const Bytef*>(text_.data()), text_.size());
}

}  // namespace verso
