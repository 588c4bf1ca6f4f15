#include "branch/anchor.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "branch/checkpoint.h"
#include "log/fields.h"
#include "log/layout.h"
#include "table/segment_stack.h"

namespace omnigraph {

Status write_anchor(ObjectStore& store, Ulid rewrite, CommitPosition position,
                    const Anchor& anchor) {
  const std::string key = anchor_key(position, rewrite);
  std::string bytes;
  ByteWriter out(bytes);
  out.sized(anchor.changes);
  out.raw(encode_checkpoint(anchor.view, anchor.view.state->snapshot));
  return store.put(key, with_checksum(std::move(bytes), key));
}

Result<std::optional<Anchor>> read_anchor(const std::shared_ptr<SegmentStore>& segments,
                                          const Rewrite& rewrite, CommitPosition position) {
  const std::string key = anchor_key(position, rewrite.id);
  auto object = segments->objects().get(key);
  if (!object && object.error().reason() == Reason::kNotFound) return std::nullopt;
  const std::string stored = OG_TRY(std::move(object));
  ByteReader in(OG_TRY(without_checksum(stored, key)));
  std::string changes(in.sized());
  View view = OG_TRY(decode_checkpoint(segments, in.rest(), position, key, rewrite.epoch));
  return Anchor{std::move(view), std::move(changes)};
}

Status check_still_whole(Retention& retention, uint64_t epoch, const BranchState& state) {
  if (epoch == 0) return {};
  const RetentionPtr record = OG_TRY(retention.at_least(epoch));
  if (record->keeps(state.position)) return {};
  std::vector<std::string> keys{anchor_key(state.position, record->rewrite.id)};
  for (const Table* table : state.snapshot.tables()) {
    for (const SegmentPtr& segment : table->segments().all()) keys.push_back(segment->ref().key());
  }
  Status stored = retention.check_still_stored(epoch, keys);
  if (stored || stored.error().reason() != Reason::kOverloaded) return stored;
  return fail(Reason::kHistoryDropped, "commit '{}' has been dropped by cleanup",
              state.commit.id.text());
}

std::optional<CommitPosition> position_of_anchor(std::string_view key) {
  const auto branch = branch_of_key(key);
  const size_t dash = key.rfind('-');
  if (!branch || dash == std::string_view::npos) return std::nullopt;
  CommitPosition position{.branch = *branch};
  std::from_chars(key.data() + std::min(key.rfind('/') + 1, dash), key.data() + dash,
                  position.slot);
  std::from_chars(key.data() + dash + 1, key.data() + key.size(), position.index);
  const Ulid rewrite = Ulid::parse(key.substr(key.rfind('.') + 1)).value_or(Ulid{});
  if (anchor_key(position, rewrite) != key) return std::nullopt;
  return position;
}

Status write_origin(ObjectStore& store, BranchId branch, const BranchOrigin& origin) {
  const std::string key = origin_key(branch);
  std::string bytes;
  ByteWriter out(bytes);
  write_optional(out, origin.created_from);
  write_optional(out, origin.empty_commit);
  return store.put(key, with_checksum(std::move(bytes), key));
}

Result<std::optional<BranchOrigin>> read_origin(ObjectStore& store, BranchId branch) {
  const std::string key = origin_key(branch);
  auto object = store.get(key);
  if (!object && object.error().reason() == Reason::kNotFound) return std::nullopt;
  const std::string stored = OG_TRY(std::move(object));
  ByteReader in(OG_TRY(without_checksum(stored, key)));
  const BranchOrigin origin{read_optional_id(in), read_optional_id(in)};
  if (!in.ok() || !origin.created_from || position_of(*origin.created_from).branch >= branch) {
    return corrupt(key, "it is malformed");
  }
  return origin;
}

}  // namespace omnigraph
