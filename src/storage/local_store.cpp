#include "storage/local_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>
#include <utility>

#include "base/file.h"
#include "base/limits.h"
#include "storage/directories.h"
#include "storage/open_files.h"

namespace omnigraph {
namespace {

// A file on its way to becoming an object. Its temporary name goes with it.
class StagedFile {
 public:
  explicit StagedFile(File file) : file_(std::move(file)) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { ::unlink(file_.path().c_str()); }

  Status append(std::string_view bytes) {
    OG_TRY(file_.write_at(size_, bytes));
    size_ += bytes.size();
    start_writeback();
    return {};
  }
  const File& file() const { return file_; }
  uint64_t size() const { return size_; }

 private:
  // Lets the disk work while the rest is produced, so that the final sync has little left to do.
  // That sync reports any failure.
  void start_writeback() {
    if (size_ - written_back_ < 8 * kMiB) return;
    ::sync_file_range(file_.descriptor(), static_cast<off_t>(written_back_),
                      static_cast<off_t>(size_ - written_back_), SYNC_FILE_RANGE_WRITE);
    written_back_ = size_;
  }

  File file_;
  uint64_t size_ = 0;
  uint64_t written_back_ = 0;
};

class LocalStore final : public ObjectStore {
 public:
  LocalStore(std::string root, std::shared_ptr<Environment> environment)
      : root_(std::move(root)), environment_(std::move(environment)) {}

  Result<std::string> read(const ReadRequest& request) override {
    ++stats().round_trips;
    return read_file_range(request);
  }

  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override {
    if (!requests.empty()) ++stats().round_trips;
    std::vector<Result<std::string>> results;
    results.reserve(requests.size());
    for (const ReadRequest& request : requests) results.push_back(read_file_range(request));
    return results;
  }

  Status put(const std::string& key, std::string_view bytes) override {
    const auto staged = OG_TRY(stage(key));
    OG_TRY(staged->append(bytes));
    return replace(*staged, key);
  }

  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    const auto staged = OG_TRY(stage(key));
    OG_TRY(staged->append(bytes));
    const bool linked = OG_TRY(give_name(*staged, key, ::link));
    // The loser syncs too: it will act on the winner's object, and the winner may not live to.
    // Reading the object back would not show that it is durable.
    if (const Status synced = sync_names(key); !synced) {
      return fail(Reason::kRecoveryRequired, "{}", synced.error().message());
    }
    return linked ? CreateOutcome::kCreated : CreateOutcome::kExists;
  }

  Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) override {
    auto staged = OG_TRY(stage(key));
    return std::make_unique<Writer>(*this, key, std::move(staged));
  }

  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    OG_TRY(check_prefix(prefix));
    ++stats().lists;
    ++stats().round_trips;
    return walk_files(root_, prefix, visit);
  }

  Status remove(std::span<const std::string> keys) override {
    if (keys.empty()) return {};
    for (const std::string& key : keys) OG_TRY(check_key(key));
    ++stats().deletes;
    ++stats().round_trips;
    std::set<std::string> directories;
    for (const std::string& key : keys) {
      const std::string path = path_of(key);
      open_files_.forget(path);
      if (::unlink(path.c_str()) == 0) {
        directories.insert(parent_directory(key));
      } else if (errno != ENOENT) {
        return file_failure("remove", path);
      }
    }
    for (const std::string& directory : directories) OG_TRY(settle_removals(directory));
    return {};
  }

  std::string location() const override { return root_; }
  std::optional<std::string> directory() const override { return root_; }

 private:
  class Writer final : public ObjectWriter {
   public:
    Writer(LocalStore& store, std::string key, std::unique_ptr<StagedFile> staged)
        : store_(&store), key_(std::move(key)), staged_(std::move(staged)) {}

    Status append(std::string_view bytes) override { return staged_->append(bytes); }
    Status finish() override { return store_->replace(*staged_, key_); }

   private:
    LocalStore* store_;
    std::string key_;
    std::unique_ptr<StagedFile> staged_;
  };

  std::string path_of(std::string_view key) const { return fmt::format("{}/{}", root_, key); }

  Result<std::string> read_file_range(const ReadRequest& request) {
    OG_TRY(check_key(request.key));
    ++stats().gets;
    const std::string path = path_of(request.key);
    const auto opened =
        request.immutable && request.range ? open_files_.open(path) : OpenFiles::open_once(path);
    if (!opened) {
      if (opened.error().reason() == Reason::kNotFound) return missing_object(*this, request.key);
      return Failure(opened.error());
    }
    const auto& [file, size] = **opened;
    const ByteRange range = request.range.value_or(ByteRange{0, size});
    const uint64_t offset = std::min(range.offset, size);
    std::string bytes = OG_TRY(file.read_at(offset, std::min(range.size, size - offset)));
    stats().bytes_read += bytes.size();
    return bytes;
  }

  Result<std::unique_ptr<StagedFile>> stage(const std::string& key) {
    OG_TRY(check_key(key));
    const std::string path =
        fmt::format("{}/{}{}-{:016x}", root_, kTemporaryPrefix, ::getpid(), environment_->random());
    constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL;
    auto file = File::open(path, kFlags);
    if (!file && file.error().reason() == Reason::kNotFound) {
      OG_TRY(make_directories(parent_directory(path)));
      file = File::open(path, kFlags);
    }
    if (!file) return Failure(std::move(file).error());
    return std::make_unique<StagedFile>(*std::move(file));
  }

  Status replace(const StagedFile& staged, const std::string& key) {
    if (!OG_TRY(give_name(staged, key, ::rename))) {
      return fail(Reason::kStorageUnavailable, "cannot replace '{}'", path_of(key));
    }
    open_files_.forget(path_of(key));
    return sync_names(key);
  }

  // Syncs the file and names it by link or rename. False if the name is taken.
  Result<bool> give_name(const StagedFile& staged, const std::string& key,
                         int (*name)(const char*, const char*)) {
    ++stats().puts;
    ++stats().round_trips;
    stats().bytes_written += staged.size();
    OG_TRY(staged.file().sync_data());
    const std::string path = path_of(key);
    // More than one more try, because remove() may prune the directory that was just made.
    for (int tries = 0; tries < 4; ++tries) {
      if (name(staged.file().path().c_str(), path.c_str()) == 0) return true;
      if (errno == EEXIST) return false;
      if (errno != ENOENT) return file_failure("write", path);
      const Status made = make_directories(parent_directory(path));
      if (!made && made.error().reason() != Reason::kNotFound) return Failure(made.error());
    }
    return fail(Reason::kStorageUnavailable, "cannot write '{}': its temporary file was removed",
                path);
  }

  // Syncs every directory on the way to `key`: whoever made one may not have synced it yet.
  Status sync_names(const std::string& key) {
    const std::string top = key.substr(0, key.find('/'));
    for (std::string directory = parent_directory(key); directory != ".";
         directory = parent_directory(directory)) {
      OG_TRY(sync_directory(path_of(directory)));
    }
    const std::lock_guard lock(mutex_);
    if (durable_top_directories_.contains(top)) return {};
    OG_TRY(sync_directory(root_));
    if (top != key) durable_top_directories_.insert(top);
    return {};
  }

  // Prunes empty directories below the top level, or every deleted branch would leave some.
  Status settle_removals(std::string directory) {
    while (directory.contains('/') && ::rmdir(path_of(directory).c_str()) == 0) {
      directory = parent_directory(directory);
    }
    Status synced = sync_directory(path_of(directory));
    if (!synced && synced.error().reason() == Reason::kNotFound) return {};
    return synced;
  }

  std::string root_;
  std::shared_ptr<Environment> environment_;
  OpenFiles open_files_;
  std::mutex mutex_;
  std::set<std::string> durable_top_directories_;
};

}  // namespace

std::shared_ptr<ObjectStore> open_local_store(std::string root,
                                              std::shared_ptr<Environment> environment) {
  while (root.size() > 1 && root.ends_with('/')) root.pop_back();
  return std::make_shared<LocalStore>(std::move(root), std::move(environment));
}

}  // namespace omnigraph
