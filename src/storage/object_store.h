#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"

namespace omnigraph {

struct ByteRange {
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct ReadRequest {
  std::string key;
  std::optional<ByteRange> range;  // cut short at the object's end; the whole object if absent
  // The key never has other bytes, even if the graph is removed and made anew, so they may come
  // from a cache. That holds for random names, not for numbered ones.
  bool immutable = false;
};

struct ObjectInfo {
  std::string key;
  uint64_t size = 0;
  Microseconds modified{0};
};

enum class CreateOutcome : uint8_t {
  kCreated,
  kExists,   // this request stored nothing, though an earlier one with the same bytes may have
  kUnknown,  // no verdict came back; the object may exist, or appear later
  // Turned away for coming too fast (throttle.h), perhaps just after a rival. It will not land
  // later, so a read of the key settles it.
  kThrottled,
};

// What a store has been asked to do. A batch of requests sent together is one round trip.
struct StoreStats {
  std::atomic<uint64_t> gets, puts, lists, deletes, round_trips, bytes_read, bytes_written;
};

using OverlappedTask = std::function<Status(size_t index)>;

// Builds one large object piece by piece. Dropped unfinished, it leaves no object.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;
  virtual Status append(std::string_view bytes) = 0;
  // On success the object is durable and visible.
  virtual Status finish() = 0;
};

// The objects of one graph, by '/'-separated keys relative to its root. An object appears whole or
// not at all, and a write is durable when it returns. A missing key is kNotFound; a store that
// stays unreachable after bounded retries is kStorageUnavailable. Safe to share between threads.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual Result<std::string> read(const ReadRequest& request) = 0;
  // All at once where requests are slow. Results are in the order of the requests.
  virtual std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests);
  Result<std::string> get(std::string key) { return read({.key = std::move(key)}); }

  // Creates or replaces.
  virtual Status put(const std::string& key, std::string_view bytes) = 0;
  // One attempt to create `key` only if it is absent. An error means that nothing was stored.
  virtual Result<CreateOutcome> create(const std::string& key, std::string_view bytes) = 0;
  virtual Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) = 0;

  // Visits the objects whose keys start with `prefix`, in no particular order.
  virtual Status list(const std::string& prefix,
                      const std::function<Status(const ObjectInfo&)>& visit) = 0;
  // A key that is already gone is no error.
  virtual Status remove(std::span<const std::string> keys) = 0;

  // Runs task(index) for each index below `count`. Where requests are slow, many run at once, and
  // their requests share round trips; elsewhere they run in order. May be nested.
  // After a failure no more tasks start; the failure of the lowest index is returned.
  virtual Status overlap(size_t count, const OverlappedTask& task);

  // Empties any cache that outlasts the process, unless that has been done since `reason` arose.
  virtual void forget_cached(std::string_view /*reason*/) {}

  // The root as users name it, for messages. Holds no secret.
  virtual std::string location() const = 0;
  // The root directory, if this is a local disk.
  virtual std::optional<std::string> directory() const { return std::nullopt; }

  // The time by the store's own clock, to within a second, if its replies have told it.
  virtual std::optional<Microseconds> time() const { return std::nullopt; }

  virtual StoreStats& stats() { return stats_; }

 private:
  StoreStats stats_;
};

// How many of the first `sizes` add up to no more than `limit`; at least one, if there are any.
size_t count_within(std::span<const uint64_t> sizes, uint64_t limit);
// As ObjectStore::overlap(), for tasks that need memory: those that run at once have `sizes` that
// add up to no more than `limit`, and a larger one runs alone.
Status overlap_within(ObjectStore& store, std::span<const uint64_t> sizes, uint64_t limit,
                      const OverlappedTask& task);

// The object that makes a place a graph. Its file is never replaced, and so stands for the graph.
// Only its first line, which names the format, may change.
inline constexpr std::string_view kStampKey = "format";

// Where a local store builds its objects. What a crashed writer left there is listed and removed
// like any other object; removing that of a live writer fails its write cleanly.
inline constexpr std::string_view kTemporaryPrefix = "tmp/";

// Refuses a key that could name something outside the root: empty, "." and ".." parts, and NULs.
Status check_key(std::string_view key);
// The same for a prefix, whose last part may be empty or incomplete.
Status check_prefix(std::string_view prefix);

// The kNotFound of `key` in `store`.
Failure missing_object(const ObjectStore& store, std::string_view key);

// `uri` is a path, a file:// URI or an s3:// URI. Touches nothing until the first request.
// An S3 store lets no write through before its endpoint has passed the probe (probe.h).
Result<std::shared_ptr<ObjectStore>> open_store(std::string_view uri,
                                                std::shared_ptr<Environment> environment);

}  // namespace omnigraph
