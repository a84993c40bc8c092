#include "data/corpus.h"

#include <zlib.h>

#include <algorithm>

#include "common/error.h"
#include "common/log.h"

namespace verso {
namespace {

constexpr int64_t kMendedLinesNamed = 10;

}  // namespace

const std::string& TextSource::pathOf(size_t field) const {
  return paths[field < columns ? 0 : field + paths.size() - fields()];
}

bool TextSource::readsStandardInput() const {
  return std::any_of(paths.begin(), paths.end(), LineReader::isStandardInput);
}

std::string TextSource::splitIntoFields(std::vector<std::string_view>& lines) const {
  if (columns == 0) return "";
  std::string_view rest = lines.front();
  const size_t found = std::count(rest.begin(), rest.end(), '\t') + 1;
  lines.insert(lines.begin(), columns - 1, {});
  for (size_t column = 0; column < columns; ++column) {
    lines[column] = rest.substr(0, rest.find('\t'));
    rest.remove_prefix(std::min(lines[column].size() + 1, rest.size()));
  }
  if (found == columns) return "";
  return fmt::format("it has {} tab-separated column{}, not {}", found, found == 1 ? "" : "s", columns);
}

void TextSource::pick(std::span<const std::string_view> fields, std::vector<std::string>& texts) const {
  texts.resize(sides());
  for (size_t side = 0; side < texts.size(); ++side) texts[side] = fields[fieldOf(side)];
  for (size_t i = 1; joined && i < textFields(); ++i) texts[0].append("\n").append(fields[fieldOf(i)]);
}

ParallelReader::ParallelReader(const TextSource& source, BadLines badLines) : source_(source), badLines_(badLines) {
  require<UsageError>(std::count_if(source.paths.begin(), source.paths.end(), LineReader::isStandardInput) <= 1,
                      "standard input is named twice; send the sides as tab-separated columns, with --tsv");
  readers_.reserve(source.paths.size());
  for (const std::string& path : source.paths) readers_.emplace_back(path);
  if (source.columns > 0) quotes_.emplace(source.paths.front());
}

bool ParallelReader::wouldWait(int milliseconds) {
  return std::any_of(readers_.begin(), readers_.end(), [&](LineReader& file) { return file.wouldWait(milliseconds); });
}

bool ParallelReader::nextLines(std::vector<std::string>& lines) {
  lines.resize(readers_.size());
  const bool found = readers_[0].next(lines[0]);
  for (size_t file = 1; file < readers_.size(); ++file) {
    if (readers_[file].next(lines[file]) == found) continue;
    LineReader& longer = readers_[found ? 0 : file];
    require(!LineReader::isStandardInput(longer.path()),  // It may have no end.
            "{} has {} lines but standard input has more; parallel files need one line for each sentence",
            readers_[found ? file : 0].path(), longer.linesRead() - 1);
    for (std::string skipped; longer.next(skipped);) {
    }
    throw Error("{} has {} lines but {} has {}; parallel files need one line for each sentence", readers_[0].path(),
                readers_[0].linesRead(), readers_[file].path(), readers_[file].linesRead());
  }
  if (quotes_) found ? quotes_->remove(lines[0]) : quotes_->finish();
  return found;
}

bool ParallelReader::next(std::vector<std::string>& texts) {
  if (!nextLines(lines_)) return false;
  for (size_t file = 0; file < lines_.size(); ++file) requireUtf8(lines_[file], source_.paths[file], linesRead());
  std::vector<std::string_view> fields(lines_.begin(), lines_.end());
  const std::string fault = source_.splitIntoFields(fields);
  // A blank line is a sentence that is empty in every column.
  if (!fault.empty() && !lines_.front().empty()) {
    require(badLines_ == BadLines::Mend, "{}, line {}: {}", source_.paths.front(), linesRead(), fault);
    if (++mended_ <= kMendedLinesNamed) {
      log::warn("{}, line {}: {}; missing columns count as empty, and further ones are ignored{}",
                source_.paths.front(), linesRead(), fault,
                mended_ == kMendedLinesNamed ? " (the last such warning)" : "");
    }
  }
  source_.pick(fields, texts);
  return true;
}

Corpus::Corpus(const TextSource& source) : sides_(source.sides()) {
  ParallelReader reader(source, BadLines::Refuse);
  for (std::vector<std::string> texts; reader.next(texts);) add(texts);
  require(size() > 0, "{} is empty", source.paths.front());
}

Corpus::Corpus(const std::vector<std::string>& texts, size_t sides) : sides_(sides) {
  add(texts);
}

void Corpus::add(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    text_.append(text).push_back('\n');
    starts_.push_back(text_.size());
  }
}

std::string_view Corpus::text(int64_t line, size_t side) const {
  const size_t index = line * sides_ + side;
  return std::string_view(text_).substr(starts_[index], starts_[index + 1] - starts_[index] - 1);
}

uint32_t Corpus::checksum() const {
  return checksumOf(text_);
}

uint32_t checksumOf(std::string_view text, uint32_t before) {
  return text.empty() ? before : crc32_z(before, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

}  // namespace verso
