#include "storage/directories.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "base/file.h"

namespace omnigraph {
namespace {

struct DirectoryCloser {
  void operator()(DIR* directory) const { ::closedir(directory); }
};

Result<std::vector<std::string>> directory_names(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, DirectoryCloser> directory(::opendir(path.c_str()));
  if (!directory) {
    if (errno == ENOENT) return names;
    return file_failure("list", path);
  }
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(directory.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return file_failure("list", path);
  return names;
}

Microseconds modification_time(const struct stat& status) {
  return std::chrono::seconds(status.st_mtim.tv_sec) + Microseconds(status.st_mtim.tv_nsec / 1000);
}

}  // namespace

std::string parent_directory(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

Status sync_directory(const std::string& path) {
  const File directory = OG_TRY(File::open(path, O_RDONLY | O_DIRECTORY));
  if (::fsync(directory.descriptor()) != 0) return file_failure("sync", path);
  return {};
}

Status make_directories(const std::string& path, int mode) {
  const std::string parent = parent_directory(path);
  int result = ::mkdir(path.c_str(), mode);
  if (result != 0 && errno == ENOENT && parent != path) {
    OG_TRY(make_directories(parent, mode));
    result = ::mkdir(path.c_str(), mode);
  }
  if (result == 0) return sync_directory(parent);
  if (errno == EEXIST) return {};
  return file_failure("create the directory", path);
}

Status walk_files(const std::string& root, const std::string& prefix,
                  const std::function<Status(const ObjectInfo&)>& visit) {
  std::vector<std::string> pending{prefix.substr(0, prefix.rfind('/') + 1)};
  while (!pending.empty()) {
    const std::string directory = std::move(pending.back());
    pending.pop_back();
    const auto names = OG_TRY(directory_names(root + "/" + directory));
    for (const std::string& name : names) {
      const std::string key = directory + name;
      if (!key.starts_with(prefix)) continue;
      const std::string path = root + "/" + key;
      struct stat status{};
      if (::lstat(path.c_str(), &status) != 0) {
        if (errno == ENOENT) continue;
        return file_failure("examine", path);
      }
      if (S_ISDIR(status.st_mode)) {
        pending.push_back(key + "/");
      } else {
        OG_TRY(visit({key, static_cast<uint64_t>(status.st_size), modification_time(status)}));
      }
    }
  }
  return {};
}

}  // namespace omnigraph
