#include "log/log_store.h"

#include <utility>
#include <vector>

#include "log/file_log.h"
#include "log/layout.h"
#include "log/log_file.h"
#include "log/object_log.h"
#include "log/staged_logs.h"
#include "storage/throttle.h"

namespace omnigraph {
namespace {

// How long a cleanup waits before it removes anything. Renewing is nearly free on a local disk.
Microseconds lease_for(LogKind kind) {
  return std::chrono::seconds(kind == LogKind::kFiles ? 1 : 5);
}

bool is_in_files(const FormatStamp& stamp, BranchId log) {
  return stamp.logs == LogKind::kFiles && log != kRetentionLog;
}

std::shared_ptr<Disk> disk_for(const ObjectStore& store, std::shared_ptr<Disk> given) {
  const auto directory = store.directory();
  return given || !directory ? std::move(given) : local_disk(*directory);
}

// Whether the place holds a stamp. Anything but what an unfinished init leaves is refused.
Result<bool> check_place_is_free(ObjectStore& store) {
  bool has_stamp = false;
  std::optional<std::string> leftover;
  const Status listed = store.list("", [&](const ObjectInfo& object) -> Status {
    const std::string& key = object.key;
    if (key == kStampKey) {
      has_stamp = true;
    } else if (key == slot_key(kMainBranch, 1) || key == log_prefix(kMainBranch) + "mark" ||
               key.starts_with(kTemporaryPrefix)) {
      leftover = key;
    } else if (!key.starts_with("probes/")) {
      return place_is_taken(store, key);
    }
    return {};
  });
  if (!listed && listed.error().reason() != Reason::kAlreadyExists) return Failure(listed.error());
  if (listed && (has_stamp || !leftover)) return has_stamp;

  // What the place holds makes for a better message than one of its keys.
  const auto stamp = store.get(std::string(kStampKey));
  const Result<FormatStamp> decoded =
      stamp ? FormatStamp::decode(*stamp, store.location()) : Failure(explain_missing_stamp(store));
  if (decoded) return place_is_taken(store, kStampKey);
  if (decoded.error().reason() == Reason::kUnsupportedFormat) return Failure(decoded.error());
  return listed ? place_is_taken(store, *leftover) : Failure(listed.error());
}

}  // namespace

Failure place_is_taken(const ObjectStore& store, std::string_view key) {
  if (key == kStampKey) {
    return fail(Reason::kAlreadyExists, "a graph already exists at '{}'", store.location());
  }
  return fail(Reason::kAlreadyExists, "'{}' is not empty: it already holds '{}'", store.location(),
              key);
}

Result<std::unique_ptr<LogStore>> LogStore::create(std::shared_ptr<ObjectStore> store,
                                                   std::shared_ptr<Environment> environment,
                                                   std::shared_ptr<Disk> disk, Ulid graph) {
  disk = disk_for(*store, std::move(disk));
  if (disk) OG_TRY(disk->check_locks());
  const FormatStamp stamp{graph, disk ? LogKind::kFiles : LogKind::kObjects};
  // Racing creators share whichever stamp lands, and the first entry picks the winner.
  bool has_stamp = OG_TRY(check_place_is_free(*store));
  if (!has_stamp && !disk) {
    // Processes that had a graph open here before stop writing meanwhile.
    environment->sleep(kPlaceLease);
    has_stamp = OG_TRY(check_place_is_free(*store));
  }
  for (int sends = 0; !has_stamp; ++sends) {
    if (sends == 8) {
      return fail(Reason::kStorageUnavailable, "'{}' does not answer writes", store->location());
    }
    has_stamp = OG_TRY(create_patiently(*store, *environment, std::string(kStampKey),
                                        stamp.encode())) != CreateOutcome::kUnknown;
  }
  return open(std::move(store), std::move(environment), std::move(disk));
}

Result<std::unique_ptr<LogStore>> LogStore::open(std::shared_ptr<ObjectStore> store,
                                                 std::shared_ptr<Environment> environment,
                                                 std::shared_ptr<Disk> disk) {
  disk = disk_for(*store, std::move(disk));
  std::vector<ReadRequest> requests{{.key = std::string(kStampKey)},
                                    {.key = slot_key(kRetentionLog, 1)}};
  std::vector<BranchId> hinted{kRetentionLog};
  if (!disk) hinted.insert(hinted.end(), {kMainBranch, kCatalogLog});
  for (const BranchId log : hinted) requests.push_back({.key = hint_key(log)});
  requests.push_back({.key = std::string(kUnfinishedKey)});

  const Microseconds started = environment->steady_time();
  auto objects = store->read_many(requests);
  const auto is_absent = [&](size_t i) {
    return !objects[i] && objects[i].error().reason() == Reason::kNotFound;
  };
  if (is_absent(0)) {
    auto staged = with_staged_logs(store);
    const auto staged_stamp = staged->get(std::string(kStampKey));
    if (staged_stamp) return open(std::move(staged), std::move(environment), nullptr);
    if (staged_stamp.error().reason() != Reason::kNotFound) return Failure(staged_stamp.error());
    return Failure(explain_missing_stamp(*store));
  }
  const auto stamp = OG_TRY(FormatStamp::decode(OG_TRY(objects[0]), store->location()));
  if (stamp.logs == LogKind::kFiles && !disk) {
    return Failure(make_error(Reason::kUnsupportedFormat,
                              "'{}' is a file-by-file copy of a graph on a local disk; copy graphs "
                              "to an object store with `omnigraph backup`",
                              store->location())
                       .with("object", kStampKey));
  }

  const bool was_never_cleaned = is_absent(1) && is_absent(2);
  std::map<BranchId, std::string> hints;
  for (size_t i = 0; i < hinted.size(); ++i) {
    if (objects[i + 2] || is_absent(i + 2)) hints[hinted[i]] = objects[i + 2].value_or("");
  }
  const auto guard =
      disk ? nullptr : std::make_shared<PlaceGuard>(store, environment, stamp, started);
  auto logs = std::make_unique<LogStore>(guard ? guard : store, std::move(environment),
                                         std::move(disk), stamp, std::move(hints));
  logs->place_guard_ = guard.get();
  logs->retention().depend_on(guard.get());
  if (!is_absent(objects.size() - 1)) {
    OG_TRY(objects.back());
    logs->is_unfinished_copy_ = true;
  }
  if (was_never_cleaned) logs->retention().saw_empty(started);
  return logs;
}

LogStore::LogStore(std::shared_ptr<ObjectStore> store, std::shared_ptr<Environment> environment,
                   std::shared_ptr<Disk> disk, FormatStamp stamp,
                   std::map<BranchId, std::string> hints)
    : store_(std::move(store)),
      environment_(std::move(environment)),
      disk_(std::move(disk)),
      stamp_(stamp),
      stamped_format_(stamp.format),
      hints_(std::move(hints)),
      retention_(open_object_log(store_, environment_, {stamp.graph, kRetentionLog},
                                 take_hint(kRetentionLog)),
                 store_, environment_, lease_for(stamp.logs)) {}

std::optional<std::string> LogStore::take_hint(BranchId id) {
  const std::lock_guard lock(mutex_);
  auto hint = hints_.extract(id);
  if (!hint) return std::nullopt;
  return std::move(hint.mapped());
}

LeasedLog LogStore::open_log(BranchId id) {
  const LogIdentity identity{stamp_.graph, id};
  return {is_in_files(stamp_, id) ? open_file_log(disk_, store_, environment_, identity)
                                  : open_object_log(store_, environment_, identity, take_hint(id)),
          *store_, retention_, [this](const Record& record) { return prepare_append(record); }};
}

Status LogStore::prepare_append(const Record& record) {
  if (is_unfinished_copy_) {
    return fail(Reason::kInvalidInput,
                "the last backup to this place had not finished, so it can only be read; finish "
                "it, or restore it to a new place with `omnigraph backup`");
  }
  if (record.format() <= stamped_format_) return {};
  OG_TRY(raise_format(*store_));
  stamped_format_ = kFormatVersion;
  return {};
}

std::string LogStore::object_name(BranchId id, Slot slot) const {
  return slot_key(id, is_in_files(stamp_, id) ? first_slot_of_file(slot) : slot);
}

}  // namespace omnigraph
