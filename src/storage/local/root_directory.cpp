#include "storage/local/root_directory.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>

#include "storage/local/directories.h"
#include "storage/object_store.h"

namespace omnigraph {
namespace {

// Root takes the owner's identity for the one call, on this thread only. A chown afterwards would
// leave root's file behind if the process died in between.
template <typename Create>
auto create_as(OpenRoot::Owner owner, const Create& create) {
  if (owner.user == 0 || ::geteuid() != 0) return create();
  const int group = ::setfsgid(owner.group);
  const int user = ::setfsuid(owner.user);
  auto created = create();
  ::setfsuid(user);
  ::setfsgid(group);
  // The way may lead through a directory that is root's already.
  if (!created && created.error().reason() == Reason::kPermissionDenied) return create();
  return created;
}

// An empty name is the directory itself.
Result<struct statx> examine_below(const File& directory, const std::string& name) {
  struct statx status{};
  if (::statx(directory.descriptor(), name.c_str(), AT_EMPTY_PATH,
              STATX_INO | STATX_UID | STATX_GID | STATX_MTIME | STATX_BTIME, &status) != 0) {
    return file_failure("examine", directory.path() + "/" + name);
  }
  return status;
}

Result<std::string> read_stamp_below(const File& directory) {
  constexpr size_t kMostStampBytes = 4096;
  const File stamp = OG_TRY(directory.open_below(std::string(kStampKey), O_RDONLY));
  return stamp.read_at(0, kMostStampBytes);
}

std::string_view after_first_line(std::string_view text) {
  return text.substr(text.find('\n') + 1);
}

uint64_t device_of(const struct statx& status) {
  return makedev(status.stx_dev_major, status.stx_dev_minor);
}

int64_t nanoseconds_of(const statx_timestamp& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

std::string OpenRoot::path_of(std::string_view key) const {
  return fmt::format("{}/{}", directory_.path(), key);
}

Result<File> OpenRoot::open(const std::string& key, int flags) const {
  const auto open_it = [&] { return directory_.open_below(key, flags); };
  if ((flags & O_CREAT) == 0) return open_it();
  auto file = create_as(owner_, open_it);
  if (file || file.error().reason() != Reason::kNotFound) return file;
  OG_TRY(make_directories(parent_directory(key)));
  return create_as(owner_, open_it);
}

Status OpenRoot::make_directories(const std::string& key) const {
  if (key == ".") return {};
  const auto make_it = [&]() -> Result<bool> {
    if (::mkdirat(descriptor(), key.c_str(), 0777) == 0) return true;
    if (errno == EEXIST) return false;
    return file_failure("create the directory", path_of(key));
  };
  Result<bool> made = create_as(owner_, make_it);
  if (!made && made.error().reason() == Reason::kNotFound) {
    OG_TRY(make_directories(parent_directory(key)));
    made = create_as(owner_, make_it);
  }
  return OG_TRY(made) ? sync(parent_directory(key)) : Status();
}

Status OpenRoot::sync(const std::string& key) const {
  const File opened = OG_TRY(open(key.empty() ? "." : key, O_RDONLY | O_DIRECTORY));
  if (::fsync(opened.descriptor()) != 0) return file_failure("sync", opened.path());
  return {};
}

Result<OpenRoot> RootDirectory::open() { return open_and_tie(false); }

Result<OpenRoot> RootDirectory::open_to_write() {
  auto root = open_and_tie(true);
  if (root || root.error().reason() != Reason::kNotFound) return root;
  OG_TRY(omnigraph::make_directories(path_));
  return open_and_tie(true);
}

bool RootDirectory::holds_graph() {
  const auto tie = current_tie();
  return tie && tie->stamp;
}

Status RootDirectory::forget_stamp(const OpenRoot& root) {
  File directory = OG_TRY(root.open(".", O_PATH));
  const std::lock_guard lock(mutex_);
  tie_ = std::make_shared<Tie>(Tie{std::nullopt, std::move(directory)});
  return {};
}

Result<OpenRoot> RootDirectory::open_and_tie(bool is_writing) {
  // Taken first, or a stamp that another thread makes meanwhile would seem to have gone.
  const auto tie = current_tie();
  auto opened = File::open(path_, O_PATH | O_DIRECTORY);
  if (tie && !opened && opened.error().reason() == Reason::kNotFound) return replaced();
  File directory = OG_TRY(std::move(opened));

  const auto stamp = examine_below(directory, std::string(kStampKey));
  if (!stamp && stamp.error().reason() != Reason::kNotFound) return Failure(stamp.error());
  const struct statx status = stamp ? *stamp : OG_TRY(examine_below(directory, ""));
  std::optional<FileIdentity> identity;
  if (stamp) {
    const bool has_birth = (status.stx_mask & STATX_BTIME) != 0;
    identity = {device_of(status), status.stx_ino, has_birth ? nanoseconds_of(status.stx_btime) : 0,
                nanoseconds_of(status.stx_mtime)};
  }

  if (tie && tie->stamp) {
    if (identity != tie->stamp) {
      FileIdentity touched = *tie->stamp;
      if (identity) touched.modified_nanoseconds = identity->modified_nanoseconds;
      if (identity != touched) return replaced();
      // The same file has been touched, or has had its format raised. Without a time of birth its
      // inode may have been used again, for a copy, and so only the latter is believed.
      const std::string bytes = OG_TRY(read_stamp_below(directory));
      const std::string& known = tie->stamp_bytes;
      const bool is_raised = bytes > known && after_first_line(bytes) == after_first_line(known);
      if (!is_raised && (bytes != known || touched.born_nanoseconds == 0)) return replaced();
    }
  } else if (tie) {
    const struct statx was = OG_TRY(examine_below(tie->directory, ""));
    const struct statx is = OG_TRY(examine_below(directory, ""));
    if (device_of(was) != device_of(is) || was.stx_ino != is.stx_ino) return replaced();
  }
  if (tie ? stamp && !tie->stamp : stamp || is_writing) {
    File held = stamp ? File() : OG_TRY(directory.open_below(".", O_PATH));
    // Whoever needs the stamp reports why it cannot be read.
    std::string bytes = read_stamp_below(directory).value_or("");
    const std::lock_guard lock(mutex_);
    if (tie_ == tie) tie_ = std::make_shared<Tie>(Tie{identity, std::move(held), std::move(bytes)});
  }
  return OpenRoot(std::move(directory), {status.stx_uid, status.stx_gid});
}

std::shared_ptr<const RootDirectory::Tie> RootDirectory::current_tie() {
  const std::lock_guard lock(mutex_);
  return tie_;
}

Failure RootDirectory::replaced() const {
  return fail(Reason::kStorageUnavailable,
              "the graph at '{}' has been moved, removed or replaced since this process opened it; "
              "start the process again",
              path_);
}

}  // namespace omnigraph
