#include "log/entry.h"

#include "log/fields.h"

namespace omnigraph {
namespace {

void write_base(ByteWriter& out, const ReplayBase& base) {
  out.varint(base.checkpoint_slot);
  out.varint(base.covered_slot);
  out.byte(base.origin ? 1 : 0);
  if (base.origin) base.origin->encode(out);
}

ReplayBase read_base(ByteReader& in) {
  ReplayBase base;
  base.checkpoint_slot = in.varint();
  base.covered_slot = in.varint();
  if (in.byte() != 0) base.origin = CommitPosition::decode(in);
  return base;
}

void write_hold(ByteWriter& out, const std::optional<TableHold>& hold) {
  out.byte(hold ? 1 : 0);
  if (!hold) return;
  out.fixed(hold->holder);
  write_time(out, hold->until);
  out.varint(hold->tables.size());
  for (const TypeId table : hold->tables) out.fixed(table);
}

std::optional<TableHold> read_hold(ByteReader& in) {
  if (in.byte() == 0) return std::nullopt;
  TableHold hold{in.fixed<HolderId>(), read_time(in)};
  if (hold.holder == kNoHolder) in.fail();
  hold.tables.resize(in.count());
  for (TypeId& table : hold.tables) table = in.fixed<TypeId>();
  return hold;
}

bool base_fits(const Entry& entry) {
  const ReplayBase& base = entry.base;
  if (entry.checkpoint.empty() == (base.checkpoint_slot == entry.slot)) return false;
  if (base.checkpoint_slot != 0) {
    return base.covered_slot < base.checkpoint_slot && base.checkpoint_slot <= entry.slot &&
           !base.origin;
  }
  // Ids only grow, so following origins always comes to an end.
  return base.covered_slot == 0 &&
         (base.origin ? base.origin->branch < entry.branch && base.origin->slot > 0
                      : entry.branch == kMainBranch);
}

}  // namespace

Ulid Entry::commit_id(size_t index) const {
  return make_commit_id({branch, slot, static_cast<uint32_t>(index)}, commits[index].time);
}

OperationId Entry::operation(size_t index) const {
  return {{branch, slot, static_cast<uint32_t>(index)}, nonce};
}

size_t Entry::change_bytes() const {
  size_t bytes = upkeep.size();
  for (const EntryCommit& commit : commits) bytes += commit.changes.size();
  return bytes;
}

std::string Entry::encode() const {
  std::string body;
  body.reserve(checkpoint.size() + change_bytes() + 64 * commits.size() + 128);
  ByteWriter out(body);
  out.fixed(nonce);
  out.sized(branch_name);
  out.varint(epoch);
  write_optional(out, parent);
  write_time(out, parent_time);
  out.varint(version);
  write_base(out, base);
  if (format > 1) out.varint(setback_slot);
  if (format > 1) write_hold(out, hold);
  out.sized(checkpoint);
  out.sized(upkeep);
  out.varint(commits.size());
  Microseconds time = setback_slot == slot ? Microseconds(0) : parent_time;
  for (const EntryCommit& commit : commits) {
    OG_ASSERT(commit.time >= time);
    out.varint(static_cast<uint64_t>((commit.time - time).count()));
    time = commit.time;
    write_merged_parent(out, commit.merged_parent, commit.publisher);
    write_optional(out, commit.actor);
    write_optional(out, commit.message);
    out.sized(commit.changes);
  }
  out.byte(restarts ? 1 : 0);
  out.byte(sealed_at ? 1 : 0);
  if (sealed_at) write_time(out, *sealed_at);
  return body;
}

bool Entry::decode(std::string_view body) {
  // An id has 48 bits for milliseconds.
  constexpr uint64_t kTimeLimit = uint64_t{1000} << 48;
  ByteReader in(body);
  nonce = in.fixed<uint64_t>();
  branch_name = in.sized();
  epoch = in.varint();
  parent = read_optional_id(in);
  parent_time = read_time(in);
  version = in.varint();
  base = read_base(in);
  setback_slot = format > 1 ? in.varint() : 0;
  hold = format > 1 ? read_hold(in) : std::nullopt;
  checkpoint = in.sized();
  upkeep = in.sized();
  const size_t count = in.count();
  auto time = static_cast<uint64_t>(parent_time.count());
  if (count > kWholeEntry || count > version || time >= kTimeLimit) return false;
  if (setback_slot > slot || (setback_slot == slot && count == 0)) return false;
  if (setback_slot == slot) time = 0;
  commits.resize(count);
  for (EntryCommit& commit : commits) {
    const uint64_t later = in.varint();
    if (later >= kTimeLimit - time) return false;
    time += later;
    commit.time = Microseconds(time);
    read_merged_parent(in, commit.merged_parent, commit.publisher);
    if (commit.publisher && format < 2) return false;
    commit.actor = read_optional_text(in);
    commit.message = read_optional_text(in);
    commit.changes = in.sized();
  }
  restarts = in.byte() != 0;
  if (restarts && (slot != 1 || commits.empty())) return false;
  if (in.byte() != 0) sealed_at = read_time(in);
  const bool parent_is_earlier = !parent || position_of(*parent) < CommitPosition{branch, slot, 0};
  return in.ok() && in.at_end() && (parent || (branch == kMainBranch && slot == 1)) &&
         base_fits(*this) && parent_is_earlier;
}

Record Entry::to_record(Ulid graph) {
  OG_ASSERT(base_fits(*this) && commits.size() <= kWholeEntry);
  OG_ASSERT(format > 1 || (setback_slot == 0 && !hold));
  Record record = Record::make({graph, branch}, slot, previous_hash, encode(), format);
  hash = record.hash();
  return record;
}

Result<Entry> Entry::from_record(BranchId branch, const Record& record, std::string_view object) {
  Entry entry{.branch = branch,
              .slot = record.slot(),
              .previous_hash = record.previous(),
              .hash = record.hash(),
              .format = record.format()};
  if (!entry.decode(OG_TRY(record.body(object)))) {
    return corrupt(object, fmt::format("entry {} is malformed", entry.slot));
  }
  return entry;
}

}  // namespace omnigraph
