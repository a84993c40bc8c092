#pragma once

#include <string>
#include <string_view>

namespace verso {

bool fileExists(const std::string& path);

/// In lower case, with its dot.
std::string extensionOf(const std::string& path);

void requireReadable(const std::string& path);

/// Throws unless a file could be created at `path`.
void requireWritable(const std::string& path);

/// A file that is written under a temporary name and takes its real one in a single step, so that a crash or a full
/// disk never leaves half of it. Without `commit`, nothing remains.
class StagedFile {
 public:
  explicit StagedFile(std::string path);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  const std::string& path() const { return path_; }
  const std::string& temporaryPath() const { return temporaryPath_; }

  void write(std::string_view content) const;
  /// Waits until the content is on the disk. `commit` does this too; a set of files is synced before any is committed.
  void sync() const;
  void commit() const;

 private:
  std::string path_;
  std::string temporaryPath_;
};

/// Keeps other processes, on any machine that shares the folder, from taking the same lock. It ends with its process.
class FileLock {
 public:
  /// Locks `path` through the file `<path>.lock`.
  explicit FileLock(const std::string& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  std::string lockPath_;
  int file_ = -1;
};

void replaceFile(const std::string& path, std::string_view content);

}  // namespace verso
