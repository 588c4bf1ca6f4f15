#include "storage/memory_store.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace omnigraph {
namespace {

class BufferingWriter final : public ObjectWriter {
 public:
  BufferingWriter(ObjectStore& store, std::string key) : store_(&store), key_(std::move(key)) {}

  Status append(std::string_view bytes) override {
    bytes_ += bytes;
    return {};
  }
  Status finish() override { return store_->put(key_, bytes_); }

 private:
  ObjectStore* store_;
  std::string key_;
  std::string bytes_;
};

}  // namespace

struct MemoryStore::Bucket {
  struct Object {
    std::string bytes;
    Microseconds modified;
  };

  std::mutex mutex;
  std::map<std::string, Object> objects;
};

MemoryStore::MemoryStore(std::shared_ptr<Environment> environment)
    : environment_(std::move(environment)), bucket_(std::make_shared<Bucket>()) {}

std::shared_ptr<MemoryStore> MemoryStore::another_handle() const {
  auto handle = std::make_shared<MemoryStore>(environment_);
  handle->bucket_ = bucket_;
  return handle;
}

Result<std::string> MemoryStore::look_up(const ReadRequest& request) {
  OG_TRY(check_key(request.key));
  ++stats().gets;
  const std::lock_guard lock(bucket_->mutex);
  const auto found = bucket_->objects.find(request.key);
  if (found == bucket_->objects.end()) return missing_object(*this, request.key);
  std::string_view bytes = found->second.bytes;
  if (request.range) {
    bytes = bytes.substr(std::min(request.range->offset, bytes.size()), request.range->size);
  }
  stats().bytes_read += bytes.size();
  return std::string(bytes);
}

Result<std::string> MemoryStore::read(const ReadRequest& request) {
  ++stats().round_trips;
  return look_up(request);
}

std::vector<Result<std::string>> MemoryStore::read_many(std::span<const ReadRequest> requests) {
  if (!requests.empty()) ++stats().round_trips;
  std::vector<Result<std::string>> results;
  for (const ReadRequest& request : requests) results.push_back(look_up(request));
  return results;
}

Result<bool> MemoryStore::store(const std::string& key, std::string_view bytes, bool replace) {
  OG_TRY(check_key(key));
  ++stats().puts;
  ++stats().round_trips;
  stats().bytes_written += bytes.size();
  const Microseconds now = environment_->wall_time();
  const std::lock_guard lock(bucket_->mutex);
  if (!replace && bucket_->objects.contains(key)) return false;
  bucket_->objects[key] = {std::string(bytes), now};
  return true;
}

Status MemoryStore::put(const std::string& key, std::string_view bytes) {
  OG_TRY(store(key, bytes, /*replace=*/true));
  return {};
}

Result<CreateOutcome> MemoryStore::create(const std::string& key, std::string_view bytes) {
  const bool stored = OG_TRY(store(key, bytes, /*replace=*/false));
  return stored ? CreateOutcome::kCreated : CreateOutcome::kExists;
}

Result<std::unique_ptr<ObjectWriter>> MemoryStore::open_writer(const std::string& key) {
  OG_TRY(check_key(key));
  return buffering_writer(*this, key);
}

Status MemoryStore::list(const std::string& prefix,
                         const std::function<Status(const ObjectInfo&)>& visit) {
  OG_TRY(check_prefix(prefix));
  ++stats().lists;
  ++stats().round_trips;
  // A copy, so that the visitor may use the store.
  std::vector<ObjectInfo> found;
  {
    const std::lock_guard lock(bucket_->mutex);
    for (auto next = bucket_->objects.lower_bound(prefix);
         next != bucket_->objects.end() && next->first.starts_with(prefix); ++next) {
      found.push_back({next->first, next->second.bytes.size(), next->second.modified});
    }
  }
  for (const ObjectInfo& object : found) OG_TRY(visit(object));
  return {};
}

Status MemoryStore::remove(std::span<const std::string> keys) {
  if (keys.empty()) return {};
  for (const std::string& key : keys) OG_TRY(check_key(key));
  ++stats().deletes;
  ++stats().round_trips;
  const std::lock_guard lock(bucket_->mutex);
  for (const std::string& key : keys) bucket_->objects.erase(key);
  return {};
}

std::unique_ptr<ObjectWriter> buffering_writer(ObjectStore& store, std::string key) {
  return std::make_unique<BufferingWriter>(store, std::move(key));
}

}  // namespace omnigraph
