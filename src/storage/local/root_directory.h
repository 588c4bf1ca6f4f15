#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/file.h"

namespace omnigraph {

// A store's directory, held open for one operation, all of which therefore happens in one place.
// What root creates in it belongs to the graph's owner, who would otherwise be locked out.
class OpenRoot {
 public:
  struct Owner {
    uid_t user = 0;
    gid_t group = 0;
  };

  OpenRoot(File directory, Owner owner) : directory_(std::move(directory)), owner_(owner) {}

  const File& directory() const { return directory_; }
  int descriptor() const { return directory_.descriptor(); }
  std::string path_of(std::string_view key) const;

  // With O_CREAT it makes the missing directories too.
  Result<File> open(const std::string& key, int flags) const;
  // Makes `key` and its missing ancestors below the root, each of them durably.
  Status make_directories(const std::string& key) const;
  // Makes a directory's entries durable. The root is "" or ".".
  Status sync(const std::string& key) const;

 private:
  File directory_;
  Owner owner_;
};

// The path of a local store, tied to what this process first found there: to the stamp's file, or
// to the directory itself if it wrote there before there was a stamp. Once the path leads
// elsewhere, as after a rename, a removal or a restore, it cannot be opened. Safe to share between
// threads.
class RootDirectory {
 public:
  explicit RootDirectory(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // kNotFound if there is no such directory, and never was.
  Result<OpenRoot> open();
  // Makes the directory in that case.
  Result<OpenRoot> open_to_write();
  // Whether a stamp has been found.
  bool holds_graph();
  // For whoever has just removed or replaced the stamp on purpose.
  Status forget_stamp(const OpenRoot& root);

 private:
  // An inode's number is used again once it is free, so its times are part of its identity.
  struct FileIdentity {
    uint64_t device = 0;
    uint64_t inode = 0;
    int64_t born_nanoseconds = 0;
    int64_t modified_nanoseconds = 0;
    bool operator==(const FileIdentity&) const = default;
  };
  struct Tie {
    std::optional<FileIdentity> stamp;
    File directory;  // if there is no stamp
    std::string stamp_bytes;
  };

  Result<OpenRoot> open_and_tie(bool is_writing);
  std::shared_ptr<const Tie> current_tie();
  Failure replaced() const;

  std::string path_;
  std::mutex mutex_;
  std::shared_ptr<const Tie> tie_;
};

}  // namespace omnigraph
