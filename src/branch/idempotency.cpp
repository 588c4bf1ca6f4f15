#include "branch/idempotency.h"

#include <utility>

#include "base/limits.h"
#include "base/strings.h"
#include "branch/checkpoint.h"
#include "branch/commit_dates.h"
#include "branch/key_expiry.h"
#include "branch/view.h"
#include "log/fields.h"
#include "text/json_bytes.h"

namespace omnigraph {
namespace {

// Whether a record may only seem to have expired. The very same request is then more likely a retry
// than a new use of the key.
Result<bool> may_be_misdated(GraphContext& context, const Commit& commit, Microseconds now) {
  // Folds erase a record long before this, unless the branch is all but idle.
  constexpr Microseconds kOldestLikelyRecord = std::chrono::days(100);
  if (now - commit.created_at > kOldestLikelyRecord) return true;
  // An earlier commit has a later date, so this one's clock may have been behind.
  return !OG_TRY(was_made_before(context, commit, commit.created_at + Microseconds(1)));
}

std::string idempotency_row_id(const WriteOptions& options) {
  std::string id;
  ByteWriter out(id);
  write_optional(out, options.actor);
  out.raw(options.idempotency->key);
  return id;
}

std::string_view stored_outcome(const Row& row) {
  const bool is_text = !row.values.empty() && row.values[0].kind() == Value::Kind::kString;
  return is_text ? row.values[0].as_string() : std::string_view();
}

// A key that has expired and is used again can be in both tables, and the newer record counts.
Result<std::optional<Row>> find_record(const Snapshot& snapshot, std::string_view id) {
  for (const TypeId type : {kIdempotencyTable, kOlderIdempotencyTable}) {
    const Table& table = snapshot.table(type);
    if (table.row_count() == 0) continue;
    if (const auto ordinal = OG_TRY(table.find(id))) return OG_TRY(table.row(*ordinal));
  }
  return std::nullopt;
}

// A whole digest would let anyone test a guess at the purged value. This much still tells nearly
// every other request from a retry.
Sha256 shortened_digest(const Sha256& digest) { return {digest[0], digest[1]}; }

bool is_same_request(const Sha256& stored, const Sha256& request) {
  return stored == request || stored == shortened_digest(request);
}

// A guess at a purged value could be tested against it.
bool is_digest_of_values(std::string_view member) {
  return member == "digest" || member == "conflict_digest" || member == "etag";
}

// `flag` is set beside each list of rows that is emptied.
Json without_result_rows(const Json& value, std::string_view flag) {
  if (const Json::Array* items = value.as_array()) {
    Json::Array kept;
    for (const Json& item : *items) kept.push_back(without_result_rows(item, flag));
    return kept;
  }
  if (value.as_object() == nullptr) return value;
  Json kept = Json::object();
  for (const auto& [name, member] : *value.as_object()) {
    if (member.as_raw() != nullptr) {
      kept.set(name, Json::Raw{"[]"}).set(flag, true);
    } else if (name == "faults") {
      kept.set(name, Json::array());
    } else if (!is_digest_of_values(name) && name != "rejects") {
      kept.set(name, without_result_rows(member, flag));
    }
  }
  return kept;
}

}  // namespace

Json with_rows_withheld(const Json& result) {
  Json kept = without_result_rows(result, "rows_withheld");
  if (kept.as_object() == nullptr) return kept;
  // These name types and properties that the request need not have named.
  kept.erase("row_type");
  kept.erase("settled_conflicts");
  if (kept.find("schema_steps") != nullptr) kept.set("schema_steps", Json::array());
  if (kept.find("steps") != nullptr) {
    Json steps = Json::array();
    for (const Json& step : items_of(kept["steps"])) steps.push(with_rows_withheld(step));
    kept.set("steps", std::move(steps));
  }
  return kept;
}

std::string without_purged_outcome(std::string_view stored) {
  ByteReader in(stored);
  const Commit commit = read_commit(in);
  const auto digest = in.fixed<Sha256>();
  const Json result = read_json_bytes(in);
  // The table's notes of age are no record.
  if (!in.ok() || commit.version == 0) return std::string(stored);
  std::string bytes;
  ByteWriter out(bytes);
  write_commit(out, commit);
  out.fixed(shortened_digest(digest));
  write_json_bytes(out, without_result_rows(result, "rows_purged"), StringBytes::kQuoted);
  out.raw(in.rest());
  return bytes;
}

Result<std::optional<WriteOutcome>> find_replay(GraphContext& context, const Snapshot& snapshot,
                                                const WriteOptions& options, Microseconds now) {
  const auto& [key, request_digest] = *options.idempotency;
  if (key.empty()) return fail(Reason::kInvalidInput, "the idempotency key is empty");
  if (key.size() > kMaxNameBytes)
    return over_limit("idempotency key bytes", kMaxNameBytes, key.size());

  const std::optional<Row> row = OG_TRY(find_record(snapshot, idempotency_row_id(options)));
  if (!row) return std::nullopt;
  ByteReader in(stored_outcome(*row));
  WriteOutcome first{.commit = read_commit(in), .replayed = true};
  const auto digest = in.fixed<Sha256>();
  first.result = read_json_bytes(in);
  const uint64_t seen_then = in.at_end() ? 0 : in.fixed<uint64_t>();
  if (!in.ok()) return corrupt("the idempotency table", "a record is malformed");
  const bool is_retry = is_same_request(digest, request_digest);
  if (OG_TRY(was_made_before(context, *first.commit, now - kIdempotencyLifetime)) &&
      (!is_retry || !OG_TRY(may_be_misdated(context, *first.commit, now)))) {
    return std::nullopt;
  }
  if (!is_retry) {
    return fail(Reason::kIdempotencyConflict,
                "idempotency key {} was used for a different request, in commit '{}'",
                in_quotes(key), first.commit->id.text());
  }
  // The caller must still learn that its write was made, so this is no refusal.
  const Visibility& visible = options.rights.visible;
  if (!visible.is_everything() && visible.pinned_fingerprint() != seen_then) {
    first.result = with_rows_withheld(first.result.record());
  }
  return first;
}

Status record_outcome(SnapshotEditor& editor, const WriteOptions& options, const Commit& commit,
                      const Json& result) {
  std::string bytes;
  ByteWriter out(bytes);
  write_commit(out, commit);
  out.fixed(options.idempotency->request_digest);
  write_json_bytes(out, result, StringBytes::kQuoted);
  const Visibility& visible = options.rights.visible;
  if (!visible.is_everything()) out.fixed(visible.pinned_fingerprint());
  Row row{.id = idempotency_row_id(options)};
  row.values.emplace_back(std::move(bytes));
  OG_TRY(make_room_for_key(editor));
  // An expired record is not replaced in place, so that ordinals stay in the order of age.
  if (const auto expired = OG_TRY(editor.snapshot().table(kIdempotencyTable).find(row.id))) {
    editor.erase(kIdempotencyTable, *expired, row);
  }
  OG_TRY(editor.add(kIdempotencyTable, row));
  return {};
}

}  // namespace omnigraph
