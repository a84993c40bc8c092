#include "common/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"

namespace verso {
namespace {

std::string folderOf(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

void requireWritten(bool succeeded, const std::string& path) {
  require(succeeded, "cannot write {}: {}", path, std::strerror(errno));
}

bool syncToDisk(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool synced = fsync(file) == 0 || errno == EINVAL;  // Some file systems cannot sync folders.
  close(file);
  return synced;
}

}  // namespace

bool fileExists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::string extensionOf(const std::string& path) {
  return lowerCase(std::filesystem::path(path).extension());
}

void requireReadable(const std::string& path) {
  const bool readable = access(path.c_str(), R_OK) == 0;
  require(readable, "cannot read {}: {}", path, std::strerror(errno));
}

void requireWritable(const std::string& path) {
  const std::string folder = folderOf(path);
  require(fileExists(folder), "cannot write {}: create the folder {} first", path, folder);
  require(!std::filesystem::is_directory(path), "cannot write {}: it is a folder; name a file", path);
  requireWritten(access(folder.c_str(), W_OK) == 0, path);
}

StagedFile::StagedFile(std::string path) : path_(std::move(path)), temporaryPath_(path_ + ".partial") {}

StagedFile::~StagedFile() {
  unlink(temporaryPath_.c_str());
}

void StagedFile::write(std::string_view content) const {
  std::ofstream file(temporaryPath_, std::ios::binary);
  file << content;
  file.close();
  requireWritten(file.good(), path_);
}

void StagedFile::sync() const {
  requireWritten(syncToDisk(temporaryPath_), path_);
}

void StagedFile::commit() const {
  sync();
  requireWritten(std::rename(temporaryPath_.c_str(), path_.c_str()) == 0 && syncToDisk(folderOf(path_)), path_);
}

FileLock::FileLock(const std::string& path) : lockPath_(path + ".lock") {
  // The last holder removes the file, perhaps just after it was opened here. A lock on that one would guard nothing.
  for (struct stat status = {}; status.st_nlink == 0;) {
    if (file_ >= 0) close(file_);
    file_ = open(lockPath_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    requireWritten(file_ >= 0, lockPath_);
    if (flock(file_, LOCK_EX | LOCK_NB) != 0) {
      require(errno != EWOULDBLOCK, "another run is writing {}; stop it, or choose another --model", path);
      log::warn("cannot lock {}: {}; see that no other run uses it", path, std::strerror(errno));
    }
    requireWritten(fstat(file_, &status) == 0, lockPath_);
  }
}

FileLock::~FileLock() {
  unlink(lockPath_.c_str());
  close(file_);
}

void replaceFile(const std::string& path, std::string_view content) {
  const StagedFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace verso
