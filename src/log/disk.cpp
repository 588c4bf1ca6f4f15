#include "log/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/environment.h"
#include "base/file.h"
#include "base/hash.h"
#include "storage/directories.h"

namespace omnigraph {
namespace {

class LocalDiskFile final : public DiskFile {
 public:
  explicit LocalDiskFile(File file) : file_(std::move(file)) {}

  Result<std::string> read(uint64_t offset, size_t size) override {
    return file_.read_at(offset, size);
  }
  Result<uint64_t> size() override { return file_.size(); }
  bool is_removed() override {
    // Asking for the file's times too would make the next write to it journal new ones.
    struct statx status{};
    return ::statx(file_.descriptor(), "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 &&
           status.stx_nlink == 0;
  }
  Status write(uint64_t offset, std::string_view bytes) override {
    return file_.write_at(offset, bytes);
  }
  Status truncate(uint64_t size) override {
    if (::ftruncate(file_.descriptor(), static_cast<off_t>(size)) == 0) return {};
    return file_failure("truncate", file_.path());
  }
  Status sync() override { return file_.sync_data(); }

  Result<bool> try_lock() override {
    if (::flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno == EWOULDBLOCK || errno == EINTR) return false;
    return file_failure("lock", file_.path());
  }
  void unlock() override { ::flock(file_.descriptor(), LOCK_UN); }

 private:
  File file_;
};

// Without /proc every process counts as a boot of its own, which is slow but safe.
uint64_t read_boot_id() {
  const auto file = File::open("/proc/sys/kernel/random/boot_id", O_RDONLY);
  const std::string text = file ? file->read_at(0, 36).value_or("") : "";
  return text.empty() ? system_environment()->random() : hash64(text);
}

class LocalDisk final : public Disk {
 public:
  explicit LocalDisk(std::string root) : root_(std::move(root)) {}

  Result<std::shared_ptr<DiskFile>> open(const std::string& path, FileAccess access) override {
    const std::string full = full_path(path);
    const int flags = access == FileAccess::kRead    ? O_RDONLY
                      : access == FileAccess::kWrite ? O_RDWR
                                                     : O_RDWR | O_CREAT;
    auto file = File::open(full, flags);
    if (!file && access == FileAccess::kCreate && file.error().reason() == Reason::kNotFound) {
      OG_TRY(make_directories(parent_directory(full)));
      file = File::open(full, flags);
    }
    return std::make_shared<LocalDiskFile>(OG_TRY(std::move(file)));
  }

  Result<std::vector<std::string>> list(const std::string& directory) override {
    const std::string full = full_path(directory);
    std::vector<std::string> names;
    DIR* stream = ::opendir(full.c_str());
    if (stream == nullptr) {
      if (errno == ENOENT) return names;
      return file_failure("list", full);
    }
    // Only errno tells a failure from the end, and a missed file would shorten the log.
    while (const dirent* found = (errno = 0, ::readdir(stream))) names.emplace_back(found->d_name);
    const Status listed = errno == 0 ? Status() : file_failure("list", full);
    ::closedir(stream);
    OG_TRY(listed);
    return names;
  }

  Status rename(const std::string& from, const std::string& to) override {
    if (::rename(full_path(from).c_str(), full_path(to).c_str()) == 0) return {};
    return file_failure("rename", full_path(from));
  }

  Status sync_directory(const std::string& directory) override {
    return omnigraph::sync_directory(full_path(directory));
  }

  uint64_t boot_id() override {
    static const uint64_t id = read_boot_id();
    return id;
  }

 private:
  std::string full_path(const std::string& path) const { return root_ + "/" + path; }

  std::string root_;
};

}  // namespace

std::shared_ptr<Disk> local_disk(std::string root) {
  return std::make_shared<LocalDisk>(std::move(root));
}

}  // namespace omnigraph
