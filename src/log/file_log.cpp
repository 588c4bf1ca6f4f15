#include "log/file_log.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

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
  const uint64_t step = slot < 32 ? 4 * kKiB : slot <= kSlotsPerFile ? 16 * kKiB : 48 * kKiB;
  return (needed_bytes + step - 1) / step * step;
}

class FileLog final : public Log {
 public:
  FileLog(std::shared_ptr<Disk> disk, std::shared_ptr<ObjectStore> store,
          std::shared_ptr<Environment> environment, const LogIdentity& identity)
      : disk_(std::move(disk)),
        store_(std::move(store)),
        environment_(std::move(environment)),
        identity_(identity),
        mark_key_(log_prefix(identity.log) + "mark") {}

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

  Result<AppendOutcome> append(const Record& record, Microseconds deadline) override {
    const bool in_turn = has_turn_;
    if (!in_turn) OG_TRY(lock(deadline));
    const Result<bool> stored = append_locked(record);
    if (!in_turn) unlock();
    if (OG_TRY(stored)) return AppendOutcome{.stored = true};
    return AppendOutcome{.missed = OG_TRY(read_after(record.slot() - 1))};
  }

  // The mark is hint enough.
  Status publish_hint(Slot /*first*/, Slot /*last*/) override { return {}; }

  Status trim(Slot floor) override {
    OG_TRY(lock(environment_->steady_time() + kReaderPatience));
    Status trimmed = trim_locked(floor);
    unlock();
    return trimmed;
  }

  Status request_turn(Microseconds deadline) override {
    if (has_turn_) return {};
    OG_TRY(lock(deadline));
    has_turn_ = true;
    // Readers cannot recover while we hold the lock, and the caller is about to read.
    OG_TRY(settled_mark());
    return {};
  }

  void end_turn() override {
    if (has_turn_.exchange(false)) unlock();
  }

  bool has_waiting_rival() override { return false; }

 private:
  // Where the last read or append stopped, so that following the log needs no open and no scan.
  struct Cursor {
    uint64_t generation = 0;
    Slot next = 0;
    uint64_t offset = 0;
    std::shared_ptr<DiskFile> file;
  };

  Result<std::shared_ptr<DiskFile>> open_existing(const std::string& key) {
    auto file = disk_->open(key, FileAccess::kWrite);
    if (file || file.error().reason() == Reason::kNotFound) return file;
    auto readable = OG_TRY(disk_->open(key, FileAccess::kRead));
    // The first failure may only have been a passing lack of descriptors.
    if (file = disk_->open(key, FileAccess::kWrite); file) return file;
    is_read_only_ = true;
    return readable;
  }

  // Null if there is none and `create` is false.
  Result<std::shared_ptr<DiskFile>> mark_file(bool create) {
    if (const std::lock_guard guard(mutex_); mark_file_) return mark_file_;
    auto file = create ? disk_->open(mark_key_, FileAccess::kCreate) : open_existing(mark_key_);
    if (!file && !create && file.error().reason() == Reason::kNotFound) return nullptr;
    const std::lock_guard guard(mutex_);
    if (!mark_file_) mark_file_ = OG_TRY(std::move(file));
    return mark_file_;
  }

  Result<std::optional<DurableMark>> read_mark() {
    const auto file = OG_TRY(mark_file(false));
    if (!file) return std::nullopt;
    // Other processes now lock another file, and the log there may not continue this one.
    if (file->is_removed()) {
      return corrupt(mark_key_, "it was removed while this process had the log open; restart it");
    }
    return DurableMark::decode(OG_TRY(file->read(0, DurableMark::kBytes)), mark_key_);
  }

  Status write_mark(const DurableMark& mark) {
    return OG_TRY(mark_file(true))->write(0, mark.encode(mark_key_));
  }

  // The file of `slot`, at that slot if the cursor is there and otherwise at its start.
  Result<Cursor> cursor_for(Slot slot, const DurableMark& mark) {
    const Slot first = first_slot_of_file(slot);
    std::unique_lock guard(mutex_);
    if (cursor_.file && cursor_.generation == mark.generation && cursor_.next > 1 &&
        first_slot_of_file(cursor_.next - 1) == first) {
      return cursor_.next <= slot ? cursor_ : Cursor{mark.generation, first, 0, cursor_.file};
    }
    guard.unlock();
    auto file = OG_TRY(open_existing(object_name(slot)));
    return Cursor{mark.generation, first, 0, std::move(file)};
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

  void remember(Cursor cursor) {
    const std::lock_guard guard(mutex_);
    std::swap(cursor_, cursor);
  }

  Result<bool> has_bytes_past(const DurableMark& mark) {
    auto cursor = cursor_for(mark.last + 1, mark);
    if (!cursor && cursor.error().reason() == Reason::kNotFound) return false;
    const std::string bytes = OG_TRY(OG_TRY(std::move(cursor)).file->read(mark.next_offset(), 8));
    return bytes.find_first_not_of('\0') != std::string::npos;
  }

  // The flag shuts out other threads, which share the file's lock.
  Result<bool> try_lock() {
    const auto file = OG_TRY(mark_file(true));
    if (is_locked_.exchange(true)) return false;
    Result<bool> locked = file->try_lock();
    if (locked != true) is_locked_ = false;
    return locked;
  }

  // Polls, because a wait inside flock() has no deadline and the holder may be frozen.
  Status lock(Microseconds deadline) {
    for (uint64_t pause = 50; !OG_TRY(try_lock()); pause = std::min<uint64_t>(pause * 2, 1000)) {
      if (environment_->steady_time() > deadline) {
        return fail(Reason::kOverloaded, "another process is holding the lock on '{}'", mark_key_);
      }
      environment_->sleep(Microseconds(pause + environment_->random() % pause));
    }
    return {};
  }

  void unlock() {
    mark_file(true).value()->unlock();
    is_locked_ = false;
  }

  // With the lock held: the mark, once nothing lies past it.
  Result<DurableMark> settled_mark() {
    const auto mark = OG_TRY(read_mark());
    if (mark && mark->boot_id == disk_->boot_id() && !OG_TRY(has_bytes_past(*mark))) return *mark;
    DurableMark end = OG_TRY(find_log_end(*disk_, identity_, mark));
    OG_TRY(secure_log_end(*disk_, identity_, mark ? mark->last : 0, end));
    end.boot_id = disk_->boot_id();
    // A backup adds records by replacing their file, which other processes may have open.
    end.generation = environment_->random();
    OG_TRY(write_mark(end));
    return end;
  }

  // The end as a reader should see it.
  Result<DurableMark> observe() {
    ++store_->stats().gets;
    ++store_->stats().round_trips;
    const Microseconds started = environment_->steady_time();
    while (true) {
      const auto mark = OG_TRY(read_mark());
      const bool is_trusted = mark && mark->boot_id == disk_->boot_id();
      if (is_trusted && (is_read_only_ || !OG_TRY(has_bytes_past(*mark)))) return *mark;
      if (!mark && OG_TRY(list_log_files(*disk_, identity_)).empty()) return DurableMark{};

      const Result<bool> locked = is_read_only_ ? Result<bool>(false) : try_lock();
      if (locked == true) {
        Result<DurableMark> settled = settled_mark();
        unlock();
        const bool cannot_write = !settled && settled.error().reason() != Reason::kCorrupt;
        return is_trusted && cannot_write ? *mark : settled;
      }
      // Bytes past a trusted mark are a live writer's, and not yet acknowledged.
      if (is_trusted) return *mark;
      if (is_read_only_ || !locked) return find_log_end(*disk_, identity_, mark);
      if (environment_->steady_time() - started > kReaderPatience) {
        return fail(Reason::kOverloaded, "another process is holding the lock on '{}'", mark_key_);
      }
      environment_->sleep(200us);
    }
  }

  // Reads the slots that `choose` picks, given the last one.
  template <typename Choose>
  Result<std::vector<Record>> read_with(const Choose& choose) {
    DurableMark mark = OG_TRY(observe());
    while (true) {
      const auto [first, last] = choose(mark.last);
      auto records = read_range(first, last, mark);
      if (records) return records;
      // Cleanup may have replaced a file under us.
      const uint64_t generation = mark.generation;
      mark = OG_TRY(observe());
      if (mark.generation == generation) return records;
    }
  }

  Result<std::vector<Record>> read_range(Slot first, Slot last, const DurableMark& mark) {
    std::vector<Record> records;
    if (last > mark.last) {
      return corrupt(object_name(last), fmt::format("the log ends before entry {}", last));
    }
    while (first <= last) {
      const Slot stop = std::min(last, first_slot_of_file(first) + kSlotsPerFile - 1);
      OG_TRY(read_in_file(first, stop, mark, records));
      first = stop + 1;
    }
    return records;
  }

  Status read_in_file(Slot first, Slot last, const DurableMark& mark, std::vector<Record>& into) {
    const std::string name = object_name(first);
    auto found = cursor_for(first, mark);
    if (!found && found.error().reason() == Reason::kNotFound) {
      return corrupt(name, "it is missing, which leaves a gap in the log");
    }
    Cursor cursor = OG_TRY(std::move(found));
    const bool is_last_file = first_slot_of_file(first) == first_slot_of_file(mark.last);
    const uint64_t size = OG_TRY(cursor.file->size());
    RecordScanner scanner(cursor.file, cursor.offset,
                          is_last_file ? std::min(size, mark.end_offset) : size);
    for (Slot wanted = first; wanted <= last;) {
      const auto extent = OG_TRY(scanner.peek());
      if (!extent) return corrupt(name, fmt::format("entry {} is damaged or missing", wanted));
      if (wanted == first && extent->slot < first) {
        scanner.skip(*extent);
      } else {
        std::string bytes = OG_TRY(scanner.take(*extent));
        into.push_back(OG_TRY(Record::parse(identity_, wanted++, std::move(bytes), name)));
      }
    }
    store_->stats().bytes_read += scanner.bytes_read();
    if (last == mark.last) remember({mark.generation, last + 1, scanner.offset(), cursor.file});
    return {};
  }

  // False if the slot is taken.
  Result<bool> append_locked(const Record& record) {
    DurableMark mark = OG_TRY(settled_mark());
    const Slot slot = record.slot();
    if (mark.last + 1 != slot) return false;
    const uint64_t offset = mark.next_offset();
    const uint64_t end = offset + record.bytes().size();
    const auto file = offset == 0 ? OG_TRY(start_file(slot)) : OG_TRY(cursor_for(slot, mark)).file;
    if (offset == 0) mark.file_bytes = 0;

    ++store_->stats().puts;
    ++store_->stats().round_trips;
    store_->stats().bytes_written += record.bytes().size();
    // A write that fails leaves no whole record, so it surely has no effect.
    OG_TRY(file->write(offset, record.bytes()));
    if (end > mark.file_bytes) {
      const std::string zeros(padded_size(slot, end) - end, '\0');
      mark.file_bytes = file->write(end, zeros) ? end + zeros.size() : end;
    }
    mark.last = slot;
    mark.end_offset = end;
    // After a failed sync the kernel calls the pages clean, so a second one would prove nothing.
    Status durable = file->sync();
    if (durable) durable = write_mark(mark);
    if (!durable) return Failure(Error(Reason::kRecoveryRequired, durable.error().message()));
    remember({mark.generation, slot + 1, end, file});
    return true;
  }

  // The name is durable before any record is in the file.
  Result<std::shared_ptr<DiskFile>> start_file(Slot slot) {
    auto file = OG_TRY(disk_->open(object_name(slot), FileAccess::kCreate));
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
    DurableMark mark = OG_TRY(settled_mark());
    const std::string name = object_name(floor);
    const auto file = OG_TRY(disk_->open(name, FileAccess::kRead));
    const uint64_t size = OG_TRY(file->size());
    RecordScanner scanner(file, 0, size);
    while (true) {
      const auto extent = OG_TRY(scanner.peek());
      if (!extent) return corrupt(name, fmt::format("entry {} is damaged or missing", floor));
      if (extent->slot >= floor) break;
      scanner.skip(*extent);
    }
    const uint64_t dropped_bytes = scanner.offset();
    if (dropped_bytes == 0) return {};

    const std::string copy_name = log_prefix(identity_.log) + "trimmed";
    const auto copy = OG_TRY(disk_->open(copy_name, FileAccess::kCreate));
    OG_TRY(copy->truncate(0));
    for (uint64_t offset = dropped_bytes; offset < size; offset += kMiB) {
      const std::string chunk = OG_TRY(file->read(offset, std::min(kMiB, size - offset)));
      OG_TRY(copy->write(offset - dropped_bytes, chunk));
    }
    OG_TRY(copy->sync());
    // No mark may survive a crash from here on: its offset could be that of either file.
    const auto marks = OG_TRY(mark_file(true));
    OG_TRY(marks->write(0, std::string(DurableMark::kBytes, '\0')));
    OG_TRY(marks->sync());
    OG_TRY(disk_->rename(copy_name, name));
    OG_TRY(disk_->sync_directory(log_prefix(identity_.log)));
    mark.generation = environment_->random();
    if (first_slot_of_file(floor) == first_slot_of_file(mark.last)) {
      mark.end_offset -= dropped_bytes;
      mark.file_bytes -= dropped_bytes;
    }
    return write_mark(mark);
  }

  std::shared_ptr<Disk> disk_;
  std::shared_ptr<ObjectStore> store_;
  std::shared_ptr<Environment> environment_;
  LogIdentity identity_;
  std::string mark_key_;
  std::atomic<bool> is_read_only_ = false;
  std::atomic<bool> is_locked_ = false;
  std::atomic<bool> has_turn_ = false;  // only the one thread that appends takes turns

  std::mutex mutex_;
  std::shared_ptr<DiskFile> mark_file_;
  Cursor cursor_;
};

}  // namespace

std::unique_ptr<Log> open_file_log(std::shared_ptr<Disk> disk, std::shared_ptr<ObjectStore> store,
                                   std::shared_ptr<Environment> environment,
                                   const LogIdentity& identity) {
  return std::make_unique<FileLog>(std::move(disk), std::move(store), std::move(environment),
                                   identity);
}

}  // namespace omnigraph
