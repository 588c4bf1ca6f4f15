#include "transfer/stream/stream_apply.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/hash_map.h"
#include "write/draft_writer.h"
#include "write/kept_values.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

// The keys that a batch names in one table, looked up together before its first line is applied.
struct BatchKeys {
  std::vector<std::string_view> ids;
  boost::unordered_flat_map<std::string_view, uint32_t, StringHash> places;

  // By place. Both follow the batch's own writes, so a chain on one key reads nothing twice.
  std::vector<Ordinal> ordinals;
  Column states{Layout::kBytes};  // stored; that of a deleted row too
  Column marks{Layout::kBytes};   // stored; of a live row only

  uint32_t place_of(std::string_view id) {
    const auto [entry, added] = places.try_emplace(id, static_cast<uint32_t>(ids.size()));
    if (added) ids.push_back(id);
    return entry->second;
  }
};

struct LinePlaces {
  uint32_t row = 0;
  uint32_t source = 0;
  uint32_t target = 0;
};

StreamVerdict verdict_on_key(StreamStatus status, const std::optional<StreamState>& state) {
  if (!state) return {.status = status};
  return {status, StreamVerdict::Key{state->token, state->write_id, state->commit_id}};
}

// Whether the key's current write has this line's id and predecessor.
bool repeats_current_write(const StreamLine& line, const std::optional<StreamState>& current) {
  if (!current || current->moved || current->write_id != line.write_id) return false;
  return line.predecessor_write_id ? line.predecessor_write_id == current->predecessor_write_id
                                   : line.predecessor_token == current->predecessor_token;
}

bool follows_current_write(const StreamLine& line, const std::optional<StreamState>& current) {
  if (!current) return !line.predecessor_write_id && !line.predecessor_token;
  return line.predecessor_write_id
             ? !current->moved && line.predecessor_write_id == current->write_id
             : line.predecessor_token == current->token;
}

class StreamApplier {
 public:
  explicit StreamApplier(Draft& draft) : draft_(draft), writer_(draft) {
    next_.commit_id = draft.label.id;
    next_.contributor = draft.options.actor;
  }

  Result<std::vector<StreamVerdict>> apply(std::span<StreamLine* const> lines) {
    std::vector<LinePlaces> places;
    places.reserve(lines.size());
    for (const StreamLine* line : lines) places.push_back(name_keys(*line));
    for (auto& [type, keys] : keys_) OG_TRY(look_up(type, keys));

    std::vector<StreamVerdict> verdicts;
    verdicts.reserve(lines.size());
    for (StreamLine* line : lines)
      verdicts.push_back(OG_TRY(decide(*line, places[verdicts.size()])));
    return verdicts;
  }

 private:
  const Snapshot& snapshot() const { return writer_.snapshot(); }

  LinePlaces name_keys(const StreamLine& line) {
    if (line.malformed) return {};
    LinePlaces places{.row = keys_[line.type->id].place_of(line.row.id)};
    if (line.type->is_edge() && line.mode != StreamMode::kDelete) {
      places.source = keys_[line.type->source].place_of(line.source_id);
      places.target = keys_[line.type->target].place_of(line.target_id);
    }
    return places;
  }

  Status look_up(TypeId type, BatchKeys& keys) {
    const Table& table = snapshot().table(type);
    keys.ordinals = OG_TRY(table.find_many(keys.ids, Reuse::kUnlikely));
    keys.states = OG_TRY(table.gather(kStreamColumn, keys.ordinals));
    keys.marks = OG_TRY(table.gather(kMarksColumn, keys.ordinals));

    const Table& deleted = snapshot().table(kDeletedStreamTable);
    if (deleted.row_count() == 0) return {};
    std::vector<size_t> absent;
    std::vector<std::string> deleted_keys;
    for (size_t place = 0; place < keys.ids.size(); ++place) {
      if (keys.ordinals[place] != kNoOrdinal) continue;
      absent.push_back(place);
      deleted_keys.push_back(deleted_stream_key(type, keys.ids[place]));
    }
    const std::vector<std::string_view> views(deleted_keys.begin(), deleted_keys.end());
    const std::vector<Ordinal> found = OG_TRY(deleted.find_many(views));
    const Column left = OG_TRY(deleted.gather(deleted.type().properties.front().column, found));
    keys.states.keep_memory_of(left);
    for (size_t index = 0; index < absent.size(); ++index) {
      keys.states.bytes[absent[index]] = left.bytes[index];
    }
    return {};
  }

  // A node's deletion takes edges with it, behind the back of what was looked up.
  Status notice_cascade(const EntityType& type, BatchKeys& keys, uint32_t place) {
    Ordinal& ordinal = keys.ordinals[place];
    if (!has_erased_node_ || !type.is_edge() || ordinal == kNoOrdinal) return {};
    if (OG_TRY(snapshot().table(type.id).contains(ordinal))) return {};
    ordinal = kNoOrdinal;
    const std::string stored = OG_TRY(find_stream_state(snapshot(), type.id, keys.ids[place]));
    keys.states.bytes[place] = keys.states.store(stored);
    return {};
  }

  Result<StreamVerdict> decide(StreamLine& line, const LinePlaces& places) {
    if (line.malformed) return StreamVerdict{.error = line.malformed};
    BatchKeys& keys = keys_[line.type->id];
    OG_TRY(notice_cascade(*line.type, keys, places.row));
    Ordinal& ordinal = keys.ordinals[places.row];
    const auto current = OG_TRY(StreamState::decode(keys.states.bytes[places.row]));

    // A retry is recognised first: what was acknowledged is never refused later.
    if (repeats_current_write(line, current)) {
      const bool same = chain(line, current->predecessor_token) == current->token;
      return verdict_on_key(
          same ? StreamStatus::kAlreadyDurable : StreamStatus::kIdempotencyConflict, current);
    }
    if (line.violation) return StreamVerdict{.error = line.violation};
    if (!follows_current_write(line, current) ||
        (line.mode == StreamMode::kCreate && ordinal != kNoOrdinal)) {
      return verdict_on_key(StreamStatus::kSequenceConflict, current);
    }

    next_.token = chain(line, current ? std::optional(current->token) : std::nullopt);
    next_.predecessor_write_id =
        current && !current->moved ? std::optional(current->write_id) : std::nullopt;
    stored_.clear();
    next_.encode(stored_);
    line.row.marks = ordinal == kNoOrdinal ? std::string_view() : keys.marks.bytes[places.row];
    Result<Ordinal> written =
        line.mode == StreamMode::kDelete ? erase(line, ordinal) : put(line, places, ordinal);
    if (!written) {
      const Reason reason = written.error().reason();
      if (reason != Reason::kConstraintViolation && reason != Reason::kForbidden) {
        return Failure(written.error());
      }
      return StreamVerdict{.error = std::move(written).error()};
    }
    ordinal = *written;
    keys.states.bytes[places.row] = keys.states.store(stored_);
    if (keys.marks.bytes[places.row] != line.row.marks) {
      keys.marks.bytes[places.row] = keys.marks.store(line.row.marks);
    }
    return StreamVerdict{StreamStatus::kDurable,
                         StreamVerdict::Key{next_.token, next_.write_id, next_.commit_id}};
  }

  // Makes next_ the line's write after `predecessor`, and returns its token.
  Sha256 chain(const StreamLine& line, const std::optional<Sha256>& predecessor) {
    next_.write_id = *line.write_id;
    next_.predecessor_token = predecessor;
    return stream_token(line.type->id, line.row.id, next_, line.payload_digest);
  }

  Result<Ordinal> erase(const StreamLine& line, Ordinal existing) {
    if (existing == kNoOrdinal) {
      OG_TRY(exchange_deleted_stream_state(draft_.editor, line.type->id, line.row.id, stored_));
    } else {
      OG_TRY(writer_.erase_alone(*line.type, existing, stored_));
      has_erased_node_ = has_erased_node_ || !line.type->is_edge();
    }
    return kNoOrdinal;
  }

  Result<Ordinal> put(StreamLine& line, const LinePlaces& places, Ordinal existing) {
    const EntityType& type = *line.type;
    if (type.is_edge()) {
      line.row.source = OG_TRY(endpoint(type, kSourceColumn, places.source));
      line.row.target = OG_TRY(endpoint(type, kTargetColumn, places.target));
    }
    if (line.mode == StreamMode::kPatch) {
      Row row = OG_TRY(patched(line, existing));
      line.row.marks = row.marks;
      row.stream = stored_;
      return writer_.put_alone(type, existing, row);
    }
    if (line.mode == StreamMode::kCreate) {
      line.row.marks = encode_marks({{origin(), kWholeRow}});
    } else if (!line.row.marks.empty()) {
      OG_TRY(overwrite_marks(type, existing, line.row));
    }
    // The row only borrows the state, which saves an allocation for each line.
    line.row.stream.swap(stored_);
    Result<Ordinal> written = writer_.put_alone(type, existing, line.row);
    line.row.stream.swap(stored_);
    return written;
  }

  Result<Ordinal> endpoint(const EntityType& edge, ColumnId end, uint32_t place) {
    const BatchKeys& nodes = keys_[end == kSourceColumn ? edge.source : edge.target];
    if (nodes.ordinals[place] != kNoOrdinal) return nodes.ordinals[place];
    return Failure(missing_endpoint(snapshot().schema(), edge, end, nodes.ids[place]));
  }

  // Of next_. Its token is a hash already.
  MarkOrigin origin() const {
    return {position_of(draft_.label.id), MarkOrigin::Kind::kStreamLine,
            ByteReader(bytes_of(next_.token)).fixed<uint64_t>()};
  }

  // Reads the old row only if it has a mark that could change.
  Status overwrite_marks(const EntityType& type, Ordinal existing, Row& row) const {
    const WriteMarks marks = OG_TRY(decode_marks(row.marks));
    const auto gave_value = [](const WriteMark& mark) {
      return mark.property != kWholeRow && !mark.is_overwritten;
    };
    if (std::ranges::none_of(marks, gave_value)) return {};
    const Row old = OG_TRY(snapshot().table(type.id).row(existing));
    row.marks = OG_TRY(
        marks_after_write(row.marks, differing_properties(type, old.values, row.values), {}, {}));
    return {};
  }

  // A patch is a compare-and-set of what it changes.
  Result<Row> patched(const StreamLine& line, Ordinal existing) const {
    Row row = line.row;
    std::vector<PropertyId> changed;
    if (existing == kNoOrdinal) {
      changed.push_back(kWholeRow);
    } else {
      const Row old = OG_TRY(snapshot().table(line.type->id).row(existing));
      keep_values_not_given(*line.type, old.values, row.values,
                            [&](size_t place) { return static_cast<bool>(line.given[place]); });
      changed = differing_properties(*line.type, old.values, row.values);
    }
    const auto written = existing == kNoOrdinal ? Dependence() : Dependence(changed);
    row.marks = OG_TRY(marks_after_write(row.marks, written, changed, origin()));
    OG_TRY(RowChecker(*line.type).check(row.values));
    return row;
  }

  Draft& draft_;
  DraftWriter writer_;
  std::map<TypeId, BatchKeys> keys_;
  bool has_erased_node_ = false;
  StreamState next_;
  std::string stored_;  // next_, encoded
};

}  // namespace

Result<std::vector<StreamVerdict>> apply_stream_lines(Draft& draft,
                                                      std::span<StreamLine* const> lines) {
  return StreamApplier(draft).apply(lines);
}

}  // namespace omnigraph
