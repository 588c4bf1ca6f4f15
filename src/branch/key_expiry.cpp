#include "branch/key_expiry.h"

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include "branch/checkpoint.h"
#include "branch/clock.h"
#include "branch/idempotency.h"
#include "branch/view.h"

namespace omnigraph {
namespace {

constexpr Microseconds kNoteInterval = std::chrono::hours(6);
constexpr size_t kNotesKept = kIdempotencyLifetime / kNoteInterval + 2;
// Enough for two folds a second to keep up with the fastest writers.
constexpr size_t kMostKeysErased = 65536;
constexpr Ordinal kOrdinalsPerGeneration = Ordinal{1} << 31;
// The id of an empty key with no actor, which no write can have.
constexpr std::string_view kNotesId{"\0", 1};

// The ordinal limits that folds have noted, oldest first, and when the last one was. A limit in
// kOlderIdempotencyTable is negative: it counts back from the end of that table.
struct AgeNotes {
  Microseconds noted_at{0};
  std::vector<int64_t> limits;

  // It starts as a record does, so format 1 takes it for one.
  std::string encode() const {
    std::string bytes;
    ByteWriter out(bytes);
    write_commit(out, {.created_at = noted_at});
    for (const int64_t limit : limits) out.signed_varint(limit);
    return bytes;
  }
};

Result<std::optional<AgeNotes>> read_age_notes(const Table& table) {
  const auto ordinal = OG_TRY(table.find(kNotesId));
  if (!ordinal) return std::nullopt;
  const Row row = OG_TRY(table.row(*ordinal));
  const bool is_text = row.values[0].kind() == Value::Kind::kString;
  ByteReader in(is_text ? std::string_view(row.values[0].as_string()) : std::string_view());
  AgeNotes notes{.noted_at = read_commit(in).created_at};
  while (!in.at_end()) notes.limits.push_back(in.signed_varint());
  // No sum of a note and an ordinal limit may overflow.
  const auto is_possible = [](int64_t limit) {
    return limit > INT64_MIN / 2 && limit <= kNoOrdinal;
  };
  if (!in.ok() || !std::ranges::all_of(notes.limits, is_possible)) {
    return corrupt("the idempotency table", "its notes of age are malformed");
  }
  return notes;
}

Status write_age_notes(SnapshotEditor& editor, std::string bytes) {
  Row row{.id = std::string(kNotesId)};
  if (const auto earlier = OG_TRY(editor.snapshot().table(kIdempotencyTable).find(kNotesId))) {
    editor.erase(kIdempotencyTable, *earlier, row);
  }
  if (bytes.empty()) return {};
  row.values.emplace_back(std::move(bytes));
  OG_TRY(editor.add(kIdempotencyTable, row));
  return {};
}

}  // namespace

Status make_room_for_key(SnapshotEditor& editor) {
  const Ordinal limit = editor.snapshot().table(kIdempotencyTable).ordinal_limit();
  if (limit < kOrdinalsPerGeneration ||
      editor.snapshot().table(kOlderIdempotencyTable).row_count() > 0) {
    return {};
  }
  auto notes = OG_TRY(read_age_notes(editor.snapshot().table(kIdempotencyTable)));
  OG_TRY(write_age_notes(editor, {}));
  editor.move_rows(kIdempotencyTable, kOlderIdempotencyTable);
  if (!notes) return {};
  for (int64_t& noted : notes->limits) noted -= limit;
  return write_age_notes(editor, notes->encode());
}

Result<KeyExpiry> KeyExpiry::plan(const Snapshot& snapshot, Microseconds now) {
  const Table& newer = snapshot.table(kIdempotencyTable);
  const Table& older = snapshot.table(kOlderIdempotencyTable);
  KeyExpiry expiry;
  expiry.planned_at_limit_ = newer.ordinal_limit();
  const uint64_t rows = newer.row_count() + older.row_count();
  // A table that is full has no room for notes until the next keyed write makes some.
  if (rows == 0 || newer.ordinal_limit() >= kNoOrdinal - 1) return expiry;

  const std::optional<AgeNotes> stored = OG_TRY(read_age_notes(newer));
  AgeNotes notes = stored.value_or(AgeNotes{});
  // After a clock that went back, one reading or the other was wrong, so the count starts again.
  if (now < notes.noted_at - kClockTolerance) notes = {};
  if (now - notes.noted_at >= kNoteInterval) {
    notes.noted_at = now;
    notes.limits.push_back(newer.ordinal_limit());
    if (notes.limits.size() > kNotesKept) notes.limits.erase(notes.limits.begin());
    expiry.notes_ = notes.encode();
  }
  if (notes.limits.size() == kNotesKept) {
    OG_TRY(expiry.collect(older, notes.limits.front() + older.ordinal_limit()));
    OG_TRY(expiry.collect(newer, notes.limits.front()));
  }
  if (stored && expiry.keys_.size() + 1 == rows) expiry.notes_.emplace();
  return expiry;
}

Status KeyExpiry::collect(const Table& table, int64_t below) {
  for (size_t i = 0; i < table.row_group_count() && keys_.size() < kMostKeysErased; ++i) {
    const RowGroup row_group = OG_TRY(table.row_group(i));
    if (row_group.ordinals.empty()) continue;
    if (row_group.ordinals.front() >= below) break;
    const ColumnPtr ids = OG_TRY(table.read(row_group, kIdColumn));
    for (size_t at = 0; at < row_group.ordinals.size() && row_group.ordinals[at] < below; ++at) {
      keys_.push_back({table.type().id, row_group.ordinals[at], std::string(ids->bytes[at])});
    }
  }
  return {};
}

Status KeyExpiry::apply(SnapshotEditor& editor) const {
  const Ordinal limit = editor.snapshot().table(kIdempotencyTable).ordinal_limit();
  // The table has started afresh since, so the plan's ordinals mean other records.
  if (limit < planned_at_limit_) return {};
  for (const auto& [table, ordinal, id] : keys_) {
    if (OG_TRY(editor.snapshot().table(table).contains(ordinal))) {
      editor.erase(table, ordinal, Row{.id = id});
    }
  }
  return notes_ && limit < kNoOrdinal - 1 ? write_age_notes(editor, *notes_) : Status();
}

}  // namespace omnigraph
