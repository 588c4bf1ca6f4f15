#include "branch/checkpoint.h"

#include <chrono>
#include <utility>

#include "log/fields.h"
#include "table/snapshot_editor.h"

namespace omnigraph {

void write_commit(ByteWriter& out, const Commit& commit) {
  out.fixed(commit.id);
  out.varint(commit.version);
  out.sized(commit.proposal ? commit.proposal->text() : commit.branch);
  write_optional(out, commit.parent);
  write_merged_parent(out, commit.merged_parent, commit.publisher);
  write_optional(out, commit.actor);
  write_optional(out, commit.message);
  write_time(out, commit.created_at);
  out.sized(commit.operation_id);
}

Commit read_commit(ByteReader& in) {
  constexpr std::chrono::milliseconds kTimeLimit(int64_t{1} << 48);  // that of a commit's id
  Commit commit{.id = in.fixed<Ulid>(),
                .version = in.varint(),
                .branch = std::string(in.sized()),
                .parent = read_optional_id(in)};
  read_merged_parent(in, commit.merged_parent, commit.publisher);
  commit.actor = read_optional_text(in);
  commit.message = read_optional_text(in);
  commit.created_at = read_time(in);
  commit.operation_id = in.sized();
  if (commit.created_at < Microseconds(0) || commit.created_at >= kTimeLimit) in.fail();
  return with_public_branch(std::move(commit));
}

std::string encode_checkpoint(const View& view, const Snapshot& snapshot) {
  std::string bytes;
  ByteWriter out(bytes);
  out.sized(view.state->branch);
  write_optional(out, view.origin.created_from);
  write_optional(out, view.origin.empty_commit);
  write_commit(out, view.state->commit);
  out.raw(encode_snapshot(snapshot));
  return bytes;
}

Result<View> decode_checkpoint(std::shared_ptr<SegmentStore> segments, std::string_view bytes,
                               CommitPosition position, std::string_view object, uint64_t rewrite) {
  ByteReader in(bytes);
  std::string name(in.sized());
  const BranchOrigin origin{read_optional_id(in), read_optional_id(in)};
  Commit commit = read_commit(in);
  if (!in.ok()) return corrupt(object, "the checkpoint is malformed");
  Snapshot snapshot =
      OG_TRY(decode_snapshot(std::move(segments), in.rest(), commit.version, object));
  return View{.state = std::make_shared<BranchState>(
                  BranchState{position.branch, std::move(name), std::move(commit),
                              std::move(snapshot), position, rewrite}),
              .origin = origin,
              .slot = position.slot};
}

}  // namespace omnigraph
