#include "log/file_log.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/exceptions.h"
#include "log/layout.h"
#include "log/log_file.h"
#include "log/log_recovery.h"

namespace omnigraph {
namespace {

using namespace std::chrono_literals;

// A reader that is further behind than this starts again from the last checkpoint.
constexpr Slot kLongestFileCatchUp = 4 * kSlotsPerFile;
constexpr uint64_t kLongestFileCatchUpBytes = 16 * kMiB;
constexpr Microseconds kReaderPatience = 30s;

// Files grow by zeros, ahead of their records: a sync of blocks that are already written has no
// metadata to journal, and is several times quicker. A small log stays small.
uint64_t padded_size(Slot slot, uint64_t needed_bytes) {
  const uint64_t step = slot < 32               ? 4 * kKiB
                        : slot <= kSlotsPerFile ? 16 * kKiB
                                                : kMostPaddingBytes;
  return (needed_bytes + step - 1) / step * step;
}

// A graph so small has nothing for a cleanup to free, and so needs no reserve.
bool is_tiny_log(Slot slot, uint64_t bytes) { return slot < 32 && bytes < 16 * kKiB; }

// A record's first bytes end with the hash of the rest.
constexpr size_t kFingerprintBytes = 12;

// A longer record costs more to read whole than its two ends do apart.
constexpr uint64_t kLongestRecordReadWhole = 2 * kKiB;
// So many zeros where a record would begin show that none does.
constexpr size_t kProbedBytes = 8;

class FileLog final : public Log {
 public:
  FileLog(std::shared_ptr<Disk> disk, std::shared_ptr<ObjectStore> store,
          std::shared_ptr<Environment> environment, const LogIdentity& identity)
      : disk_(std::move(disk)),
        store_(std::move(store)),
        environment_(std::move(environment)),
        identity_(identity),
        watermark_key_(watermark_key(identity.log)),
        watermark_file_(disk_->pool()),
        cursor_file_(disk_->pool()) {}

  const LogIdentity& identity() const override { return identity_; }
  std::string object_name(Slot slot) const override {
    return slot_key(identity_.log, first_slot_of_file(slot));
  }

  Result<std::vector<Record>> read(Slot first, Slot last) override {
    return read_with([&](Slot /*end*/) { return std::pair(first, last); });
  }

  Result<Suffix> read_after(Slot slot) override {
    return read_with([&](Slot end) {
      if (end < slot) return std::pair(slot, slot);
      const bool is_far = end - slot > kLongestFileCatchUp ||
                          (end - slot > 4 && file_bytes(slot + 1, end) > kLongestFileCatchUpBytes);
      return std::pair(is_far ? end : slot + 1, end);
    });
  }

  Result<Suffix> read_end(Slot floor) override {
    return read_with([&](Slot end) {
      const Slot last = floor > 1 ? std::max(end, floor) : end;
      return std::pair(std::max(last, Slot{1}), last);
    });
  }

  Result<AppendOutcome> append(const Record& record, const Patience& patience) override {
    const bool in_turn = has_turn_;
    if (!in_turn) OG_TRY(lock(patience));
    const Result<bool> stored =
        catching([&] { return append_locked(record); }, Reason::kRecoveryRequired);
    if (!in_turn) unlock();
    if (OG_TRY(stored)) return AppendOutcome{.stored = true};
    return AppendOutcome{.missed = OG_TRY(read_after(record.slot() - 1))};
  }

  // The watermark is hint enough.
  Status publish_hint(Slot /*first*/, Slot /*last*/) override { return {}; }

  Status trim(Slot floor) override {
    OG_TRY(lock(environment_->steady_time() + kReaderPatience));
    Status trimmed = catching([&] { return trim_locked(floor); });
    unlock();
    return trimmed;
  }

  Status request_turn(const Patience& patience) override {
    if (has_turn_) return {};
    OG_TRY(lock(patience));
    has_turn_ = true;
    // Readers cannot recover while we hold the lock, and the caller is about to read.
    OG_TRY(settled_watermark());
    return {};
  }

  void end_turn() override {
    if (has_turn_.exchange(false)) unlock();
  }

  bool has_waiting_rival() override { return false; }

 private:
  struct OpenFile {
    std::shared_ptr<DiskFile> file;
    bool is_writable = false;
  };
  using OpenFilePtr = std::shared_ptr<const OpenFile>;

  // Where the last read or append stopped, so that following the log needs no open and no scan.
  struct Cursor {
    uint64_t generation = 0;
    Slot next = 0;
    uint64_t offset = 0;
    // Of the record before `next`.
    uint64_t last_offset = 0;
    std::string last_fingerprint;

    void pass(std::string_view record) {
      last_offset = std::exchange(offset, offset + record.size());
      last_fingerprint = record.substr(0, kFingerprintBytes);
      ++next;
    }
  };
  struct OpenCursor {
    Cursor at;
    OpenFilePtr opened;
  };

  // The watermark's file, and what it says; either may be missing.
  struct PublishedEnd {
    OpenFilePtr opened;
    std::optional<Watermark> watermark;
  };

  Result<OpenFilePtr> open_to_write(const std::string& key, FileAccess access) {
    auto file = OG_TRY(disk_->open(key, access));
    return std::make_shared<OpenFile>(OpenFile{std::move(file), true});
  }

  // For writing too, if that is allowed.
  Result<OpenFilePtr> open_existing(const std::string& key) {
    auto writable = open_to_write(key, FileAccess::kWrite);
    if (writable || writable.error().reason() == Reason::kNotFound) return writable;
    auto readable = OG_TRY(disk_->open(key, FileAccess::kRead));
    // The first failure may only have been a passing lack of descriptors.
    if (writable = open_to_write(key, FileAccess::kWrite); writable) return writable;
    return std::make_shared<OpenFile>(OpenFile{std::move(readable), false});
  }

  // Null if there is none.
  Result<OpenFilePtr> watermark_file() {
    if (OpenFilePtr kept = watermark_file_.get()) return kept;
    auto opened = open_existing(watermark_key_);
    if (!opened && opened.error().reason() == Reason::kNotFound) return nullptr;
    if (opened) watermark_file_.keep(*opened);
    return opened;
  }

  Result<OpenFilePtr> writable_watermark_file() {
    if (OpenFilePtr kept = watermark_file_.get(); kept && kept->is_writable) return kept;
    OpenFilePtr opened = OG_TRY(open_to_write(watermark_key_, FileAccess::kCreate));
    watermark_file_.keep(opened);
    return opened;
  }

  Result<std::optional<Watermark>> read_watermark(DiskFile& file) {
    if (file.is_removed()) {
      // If the whole graph has gone, the disk says so.
      OG_TRY(disk_->list(log_prefix(identity_.log)));
      // Other processes now lock another file, and the log there may not continue this one.
      return corrupt(watermark_key_,
                     "it was removed while this process had the log open; restart it");
    }
    return Watermark::decode(OG_TRY(file.read(0, Watermark::kBytes)), watermark_key_);
  }

  // With the lock held.
  Status write_watermark(const Watermark& watermark) {
    return locked_->write(0, watermark.encode(watermark_key_));
  }

  // The file of `slot`, at that slot if the cursor is there and otherwise at its start.
  Result<OpenCursor> cursor_for(Slot slot, const Watermark& watermark) {
    const Slot first = first_slot_of_file(slot);
    OpenCursor cursor{{watermark.generation, first}, nullptr};
    std::unique_lock guard(mutex_);
    const bool is_cursors_file = is_cursor_in(first, watermark);
    if (is_cursors_file) {
      if (cursor_.next <= slot) cursor.at = cursor_;
      cursor.opened = cursor_file_.get();
    }
    guard.unlock();
    if (cursor.opened) return cursor;
    cursor.opened = OG_TRY(open_existing(object_name(slot)));
    guard.lock();
    if (is_cursors_file && is_cursor_in(first, watermark)) cursor_file_.keep(cursor.opened);
    return cursor;
  }

  // With mutex_ held.
  bool is_cursor_in(Slot file, const Watermark& watermark) const {
    return cursor_.generation == watermark.generation && cursor_.next > 1 &&
           first_slot_of_file(cursor_.next - 1) == file;
  }

  Cursor current_cursor() {
    const std::lock_guard guard(mutex_);
    return cursor_;
  }

  // Refuses a log that has lost the last record that this process saw, as when an older copy is put
  // over its files. `seen` must have been taken before `watermark` was read.
  Status check_continues(const Cursor& seen, const Watermark& watermark) {
    if (seen.next == 0) return {};
    const Slot slot = seen.next - 1;
    const auto rolled_back = [&] {
      return corrupt(object_name(slot),
                     fmt::format("entry {} is no longer the one that this process read; if the "
                                 "graph was restored, restart it",
                                 slot));
    };
    if (watermark.last < slot) return rolled_back();
    auto found = cursor_for(slot, watermark);
    // Cleanup has dropped it, which LeasedLog notices.
    if (!found && found.error().reason() == Reason::kNotFound) return {};
    const OpenFilePtr opened = OG_TRY(std::move(found)).opened;
    if (seen.generation == watermark.generation &&
        OG_TRY(opened->file->read(seen.last_offset, kFingerprintBytes)) == seen.last_fingerprint) {
      return {};
    }

    RecordScanner scanner(opened->file, 0, OG_TRY(opened->file->size()));
    const auto extent = OG_TRY(scanner.skip_to(slot));
    if (!extent || extent->slot != slot) return {};
    Cursor moved{watermark.generation, slot, scanner.offset()};
    moved.pass(OG_TRY(scanner.take(*extent)));
    if (moved.last_fingerprint != seen.last_fingerprint) return rolled_back();
    remember({std::move(moved), opened});
    return {};
  }

  // About how much the records from `first` to `last`, the log's end, take. Whoever reads them
  // reports a failure.
  uint64_t file_bytes(Slot first, Slot last) {
    uint64_t bytes = 0;
    for (Slot slot = first_slot_of_file(first); slot <= last; slot += kSlotsPerFile) {
      const auto file = disk_->open(object_name(slot), FileAccess::kRead);
      if (file) bytes += (*file)->size().value_or(0);
    }
    const std::lock_guard guard(mutex_);
    const bool is_at_cursor = cursor_.next == first && first != first_slot_of_file(first);
    return is_at_cursor ? bytes - std::min(bytes, cursor_.offset) : bytes;
  }

  void remember(OpenCursor cursor) {
    const std::lock_guard guard(mutex_);
    if (cursor.at.next < cursor_.next) return;
    cursor_ = std::move(cursor.at);
    cursor_file_.keep(std::move(cursor.opened));
  }

  Result<bool> has_bytes_past(const Watermark& watermark) {
    auto cursor = cursor_for(watermark.last + 1, watermark);
    if (!cursor && cursor.error().reason() == Reason::kNotFound) return false;
    const OpenFilePtr opened = OG_TRY(std::move(cursor)).opened;
    const std::string bytes = OG_TRY(opened->file->read(watermark.next_offset(), kProbedBytes));
    return bytes.find_first_not_of('\0') != std::string::npos;
  }

  // True if one read shows that the log still ends where this process saw it end. That is what
  // has_bytes_past() and check_continues() find nearly every time, with a read each.
  Result<bool> still_ends_at(const Cursor& seen, const std::optional<Watermark>& watermark) {
    if (!watermark || watermark->boot_id != disk_->boot_id() ||
        watermark->generation != seen.generation || watermark->last + 1 != seen.next ||
        watermark->next_offset() != seen.offset ||
        seen.offset - seen.last_offset > kLongestRecordReadWhole) {
      return false;
    }
    std::unique_lock guard(mutex_);
    const bool is_open = is_cursor_in(first_slot_of_file(watermark->last), *watermark);
    const OpenFilePtr opened = is_open ? cursor_file_.get() : nullptr;
    guard.unlock();
    if (!opened) return false;
    const size_t record_bytes = seen.offset - seen.last_offset;
    const std::string bytes =
        OG_TRY(opened->file->read(seen.last_offset, record_bytes + kProbedBytes));
    return bytes.starts_with(seen.last_fingerprint) &&
           bytes.find_first_not_of('\0', record_bytes) == std::string::npos;
  }

  // The flag shuts out other threads, which share the file's lock.
  Result<bool> try_lock() {
    const OpenFilePtr opened = OG_TRY(writable_watermark_file());
    if (is_locked_.exchange(true)) return false;
    Result<bool> locked = opened->file->try_lock();
    if (locked == true) {
      locked_ = opened->file;
    } else {
      is_locked_ = false;
    }
    return locked;
  }

  // Polls, because a wait inside flock() has no deadline and the holder may be frozen.
  Status lock(const Patience& patience) {
    for (uint64_t pause = 50; !OG_TRY(try_lock()); pause = std::min<uint64_t>(pause * 2, 1000)) {
      OG_TRY(patience.check_cancelled());
      if (environment_->steady_time() > patience.deadline) {
        return fail(Reason::kOverloaded, "another process is holding the lock on '{}'",
                    watermark_key_);
      }
      environment_->sleep(Microseconds(pause + environment_->random() % pause));
    }
    return {};
  }

  void unlock() {
    std::exchange(locked_, nullptr)->unlock();
    is_locked_ = false;
  }

  // With the lock held: the watermark, once nothing lies past it.
  Result<Watermark> settled_watermark() { return settle(OG_TRY(read_watermark(*locked_))); }

  Result<Watermark> settle(const std::optional<Watermark>& watermark) {
    if (watermark && watermark->boot_id == disk_->boot_id() && !OG_TRY(has_bytes_past(*watermark)))
      return *watermark;
    Watermark end = OG_TRY(find_log_end(*disk_, identity_, watermark));
    OG_TRY(secure_log_end(*disk_, identity_, watermark ? watermark->last : 0, end));
    end.boot_id = disk_->boot_id();
    // A backup adds records by replacing their file, which other processes may have open.
    end.generation = environment_->random();
    OG_TRY(write_watermark(end));
    return end;
  }

  // The end as a reader should see it.
  Result<Watermark> observe() {
    ++store_->stats().gets;
    ++store_->stats().round_trips;
    const Cursor seen = current_cursor();
    PublishedEnd published = OG_TRY(read_published_end());
    if (OG_TRY(still_ends_at(seen, published.watermark))) return *published.watermark;
    const Watermark watermark = OG_TRY(find_durable_end(std::move(published)));
    OG_TRY(check_continues(seen, watermark));
    return watermark;
  }

  Result<PublishedEnd> read_published_end() {
    PublishedEnd published{OG_TRY(watermark_file())};
    if (published.opened) published.watermark = OG_TRY(read_watermark(*published.opened->file));
    return published;
  }

  Result<Watermark> find_durable_end(PublishedEnd published) {
    const Microseconds started = environment_->steady_time();
    while (true) {
      const auto& [opened, watermark] = published;
      const bool is_read_only = opened && !opened->is_writable;
      const bool is_trusted = watermark && watermark->boot_id == disk_->boot_id();
      if (is_trusted && (is_read_only || !OG_TRY(has_bytes_past(*watermark)))) return *watermark;
      if (!watermark && OG_TRY(list_log_files(*disk_, identity_)).empty()) return Watermark{};

      const Result<bool> locked = is_read_only ? Result<bool>(false) : try_lock();
      if (locked == true) {
        Result<Watermark> settled = catching([&] { return settled_watermark(); });
        unlock();
        if (settled || settled.error().reason() == Reason::kCorrupt) return settled;
        if (is_trusted) return *watermark;
        if (settled.error().reason() != Reason::kPermissionDenied) return settled;
        return find_log_end(*disk_, identity_, watermark);
      }
      // Bytes past a trusted watermark are a live writer's, and not yet acknowledged.
      if (is_trusted) return *watermark;
      if (is_read_only || !locked) return find_log_end(*disk_, identity_, watermark);
      if (environment_->steady_time() - started > kReaderPatience) {
        return fail(Reason::kOverloaded, "another process is holding the lock on '{}'",
                    watermark_key_);
      }
      environment_->sleep(200us);
      published = OG_TRY(read_published_end());
    }
  }

  // Reads the slots that `choose` picks, given the last one.
  template <typename Choose>
  Result<std::vector<Record>> read_with(const Choose& choose) {
    Watermark watermark = OG_TRY(observe());
    while (true) {
      const auto [first, last] = choose(watermark.last);
      auto records = read_range(first, last, watermark);
      if (records) return records;
      // Cleanup may have replaced a file under us.
      const uint64_t generation = watermark.generation;
      watermark = OG_TRY(observe());
      if (watermark.generation == generation) return records;
    }
  }

  Result<std::vector<Record>> read_range(Slot first, Slot last, const Watermark& watermark) {
    std::vector<Record> records;
    if (last > watermark.last) {
      return corrupt(object_name(last), fmt::format("the log ends before entry {}", last));
    }
    while (first <= last) {
      const Slot stop = std::min(last, first_slot_of_file(first) + kSlotsPerFile - 1);
      OG_TRY(read_in_file(first, stop, watermark, records));
      first = stop + 1;
    }
    return records;
  }

  Status read_in_file(Slot first, Slot last, const Watermark& watermark,
                      std::vector<Record>& into) {
    const std::string name = object_name(first);
    auto found = cursor_for(first, watermark);
    if (!found && found.error().reason() == Reason::kNotFound) {
      return corrupt(name, "it is missing, which leaves a gap in the log");
    }
    auto [cursor, opened] = OG_TRY(std::move(found));
    const bool is_last_file = first_slot_of_file(first) == first_slot_of_file(watermark.last);
    const uint64_t size = OG_TRY(opened->file->size());
    RecordScanner scanner(opened->file, cursor.offset,
                          is_last_file ? std::min(size, watermark.end_offset) : size);
    for (Slot wanted = first; wanted <= last;) {
      const auto extent = OG_TRY(scanner.peek());
      if (!extent) return corrupt(name, fmt::format("entry {} is damaged or missing", wanted));
      if (wanted == first && extent->slot < first) {
        scanner.skip(*extent);
      } else {
        cursor = {watermark.generation, wanted, scanner.offset()};
        std::string bytes = OG_TRY(scanner.take(*extent));
        cursor.pass(bytes);
        into.push_back(OG_TRY(Record::parse(identity_, wanted++, std::move(bytes), name)));
      }
    }
    store_->stats().bytes_read += scanner.bytes_read();
    if (last == watermark.last) remember({std::move(cursor), std::move(opened)});
    return {};
  }

  // False if the slot is taken.
  Result<bool> append_locked(const Record& record) {
    const Cursor seen = current_cursor();
    const std::optional<Watermark> published = OG_TRY(read_watermark(*locked_));
    const bool is_unchanged = OG_TRY(still_ends_at(seen, published));
    Watermark watermark = is_unchanged ? *published : OG_TRY(settle(published));
    if (!is_unchanged) OG_TRY(check_continues(seen, watermark));
    const Slot slot = record.slot();
    if (watermark.last + 1 != slot) return false;
    const uint64_t offset = watermark.next_offset();
    const uint64_t end = offset + record.bytes().size();
    if (offset == 0) watermark.file_bytes = 0;
    if (end > watermark.file_bytes && !is_tiny_log(slot, end)) OG_TRY(disk_->before_growing());
    OpenFilePtr opened =
        offset == 0 ? OG_TRY(start_file(slot)) : OG_TRY(cursor_for(slot, watermark)).opened;
    if (!opened->is_writable) opened = OG_TRY(open_to_write(object_name(slot), FileAccess::kWrite));
    DiskFile* file = opened->file.get();

    ++store_->stats().puts;
    ++store_->stats().round_trips;
    store_->stats().bytes_written += record.bytes().size();
    // A write that fails leaves no whole record, so it surely has no effect.
    OG_TRY(file->write(offset, record.bytes()));
    if (end > watermark.file_bytes) {
      const std::string zeros(padded_size(slot, end) - end, '\0');
      watermark.file_bytes = file->write(end, zeros) ? end + zeros.size() : end;
    }
    watermark.last = slot;
    watermark.end_offset = end;
    // After a failed sync the kernel calls the pages clean, so a second one would prove nothing.
    Status durable = file->sync();
    if (durable) durable = write_watermark(watermark);
    if (!durable) return Failure(Error(Reason::kRecoveryRequired, durable.error().message()));
    Cursor cursor{watermark.generation, slot, offset};
    cursor.pass(record.bytes());
    remember({std::move(cursor), std::move(opened)});
    return true;
  }

  // The name is durable before any record is in the file.
  Result<OpenFilePtr> start_file(Slot slot) {
    OpenFilePtr file = OG_TRY(open_to_write(object_name(slot), FileAccess::kCreate));
    std::string directory = log_prefix(identity_.log);
    OG_TRY(disk_->sync_directory(directory));
    while (slot == 1 && !directory.empty()) {
      directory.pop_back();
      directory.resize(directory.rfind('/') + 1);
      OG_TRY(disk_->sync_directory(directory));
    }
    return file;
  }

  // Replaces the file of `floor` with a copy that starts there.
  Status trim_locked(Slot floor) {
    Watermark watermark = OG_TRY(settled_watermark());
    const std::string name = object_name(floor);
    const auto file = OG_TRY(disk_->open(name, FileAccess::kRead));
    const uint64_t size = OG_TRY(file->size());
    RecordScanner scanner(file, 0, size);
    if (!OG_TRY(scanner.skip_to(floor))) {
      return corrupt(name, fmt::format("entry {} is damaged or missing", floor));
    }
    const uint64_t dropped_bytes = scanner.offset();
    const std::string copy_name = log_prefix(identity_.log) + "trimmed";
    if (dropped_bytes == 0) {
      // An earlier trim that was killed may have left its copy of dropped records.
      const auto left = disk_->open(copy_name, FileAccess::kWrite);
      return left ? (*left)->truncate(0) : Status();
    }
    const auto copy = OG_TRY(disk_->open(copy_name, FileAccess::kCreate));
    OG_TRY(copy->truncate(0));
    for (uint64_t offset = dropped_bytes; offset < size; offset += kMiB) {
      const std::string chunk = OG_TRY(file->read(offset, std::min(kMiB, size - offset)));
      Status written = copy->write(offset - dropped_bytes, chunk);
      if (written) continue;
      // The disk may be full, and half a copy would keep it so.
      OG_TRY(copy->truncate(0));
      return written;
    }
    OG_TRY(copy->sync());
    // No watermark may survive a crash from here on: its offset could be that of either file.
    OG_TRY(locked_->write(0, std::string(Watermark::kBytes, '\0')));
    OG_TRY(locked_->sync());
    OG_TRY(disk_->rename(copy_name, name));
    OG_TRY(disk_->sync_directory(log_prefix(identity_.log)));
    watermark.generation = environment_->random();
    if (first_slot_of_file(floor) == first_slot_of_file(watermark.last)) {
      watermark.end_offset -= dropped_bytes;
      watermark.file_bytes -= dropped_bytes;
    }
    return write_watermark(watermark);
  }

  std::shared_ptr<Disk> disk_;
  std::shared_ptr<ObjectStore> store_;
  std::shared_ptr<Environment> environment_;
  LogIdentity identity_;
  std::string watermark_key_;
  std::atomic<bool> is_locked_ = false;
  std::atomic<bool> has_turn_ = false;  // only the one thread that appends takes turns
  std::shared_ptr<DiskFile>
      locked_;  // the watermark's file, for the thread that has set is_locked_
  KeptOpen<OpenFile> watermark_file_;

  std::mutex mutex_;
  Cursor cursor_;
  KeptOpen<OpenFile> cursor_file_;
};

}  // namespace

std::unique_ptr<Log> open_file_log(std::shared_ptr<Disk> disk, std::shared_ptr<ObjectStore> store,
                                   std::shared_ptr<Environment> environment,
                                   const LogIdentity& identity) {
  return std::make_unique<FileLog>(std::move(disk), std::move(store), std::move(environment),
                                   identity);
}

}  // namespace omnigraph
