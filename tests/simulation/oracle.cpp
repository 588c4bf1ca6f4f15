#include "simulation/oracle.h"

#include <algorithm>

#include "simulation/workload_schema.h"

namespace omnigraph::simulation {
namespace {

Result<std::vector<Row>> all_rows(const Snapshot& snapshot, const EntityType& type) {
  const Table& table = snapshot.table(type.id);
  std::vector<Ordinal> ordinals;
  for (size_t i = 0; i < table.row_group_count(); ++i) {
    for (const Ordinal ordinal : OG_TRY(table.row_group(i)).ordinals) ordinals.push_back(ordinal);
  }
  return table.rows(ordinals);
}

}  // namespace

void Oracle::expect(bool holds, std::string_view claim) {
  if (!holds && !violation_) violation_ = claim;
}

BranchFacts& Oracle::facts_of(BranchId branch, std::string_view name) {
  BranchFacts& facts = facts_[branch];
  facts.name = name;
  return facts;
}

void Oracle::saw_commit(const Commit& commit) {
  const BranchId branch = position_of(commit.id).branch;
  const auto [known, is_new] = commit_at_.try_emplace({branch, commit.version}, commit.id);
  expect(known->second == commit.id, "two commits have one version of a branch");
  if (is_new) commits_.push_back(commit.id);
  BranchFacts& facts = facts_of(branch, commit.branch);
  facts.version = std::max(facts.version, commit.version);
}

void Oracle::saw_head(const Facts& before, const BranchState& state) {
  saw_commit(state.commit);
  for (const auto& [id, facts] : before) {
    if (facts.name != state.branch) continue;
    expect(id <= state.branch_id, "a name resolved to a branch that it had before");
    expect(id != state.branch_id || !facts.is_deleted, "a deleted branch was read");
    expect(id != state.branch_id || facts.version <= state.commit.version,
           "a read missed an acknowledged commit");
    expect(id == state.branch_id || facts.version < state.commit.version,
           "a re-created name repeats a version");
  }
  for (const Table* table : state.snapshot.tables()) {
    expect(table->version() <= state.commit.version, "a table's version is above its manifest's");
  }
  BranchFacts& facts = facts_of(state.branch_id, state.branch);
  facts.version = std::max(facts.version, state.commit.version);
}

void Oracle::saw_missing(const Facts& before, std::string_view name) {
  for (const auto& [id, facts] : before) {
    expect(facts.name != name || deleting_.contains(name),
           "a branch that nobody deleted is missing");
  }
}

void Oracle::saw_refusal(const Facts& before, std::string_view name, Version actual) {
  for (const auto& [id, facts] : before) {
    expect(facts.name != name || facts.version <= actual, "a refusal was decided on a stale state");
  }
}

void Oracle::check_marks(const BranchState& state, const std::vector<Row>& writes) {
  const EntityType& type = *state.snapshot.schema().find_node("Write");
  for (const Row& row : writes) {
    expect(has_right_marks(type, row), "a row's values do not follow a migration");
  }
  for (const Property& property : type.properties) {
    if (!is_mark(property.name)) continue;
    expect(!failed_.contains(property.name), "a migration reported to have no effect is there");
    seen_.insert(property.name);
  }
  const auto added = mark_added_at_.find(state.commit.id);
  expect(added == mark_added_at_.end() || type.index_of(added->second).has_value(),
         "an acknowledged migration is missing");
}

Status Oracle::check_seats(const Snapshot& snapshot) {
  std::set<std::string> names;
  std::set<std::string> holders;
  for (const Row& seat : OG_TRY(all_rows(snapshot, *snapshot.schema().find_node("Seat")))) {
    expect(names.insert(seat.id).second, "two rows have one key");
    expect(holders.insert(seat.values[1].as_string()).second, "a @unique value is there twice");
  }
  std::set<Ordinal> sources;
  for (const Row& edge : OG_TRY(all_rows(snapshot, *snapshot.schema().find_edge("Faces")))) {
    expect(sources.insert(edge.source).second, "a node has more edges than its @card allows");
  }
  return {};
}

Status Oracle::check_rows(const BranchState& state, const std::set<std::string>& required) {
  OG_TRY(check_seats(state.snapshot));
  const Schema& schema = state.snapshot.schema();
  std::vector<Row> rows = OG_TRY(all_rows(state.snapshot, *schema.find_node("Write")));
  check_marks(state, rows);
  std::set<std::string> writes;
  for (Row& row : rows) {
    expect(writes.insert(std::move(row.id)).second, "a write was applied twice");
  }
  uint64_t counted = 0;
  for (const Row& row : OG_TRY(all_rows(state.snapshot, *schema.find_node("Counter"))))
    counted += row.values[1].as_int();
  expect(counted == writes.size(), "a commit is there in part, or an increment was lost");
  expect(std::ranges::includes(writes, required), "an acknowledged write is missing");
  expect(write_count_at_.try_emplace(state.commit.id, counted).first->second == counted,
         "one commit was read with two contents");
  if (state.commit.proposal) return {};
  for (const std::string& write : writes) {
    expect(!unpublished_.contains(write), "a proposal that nobody published is on a branch");
    expect(!failed_.contains(write), "a write that was reported to have no effect is there");
    seen_.insert(write);
  }
  return {};
}

void Oracle::committed(const std::string& write, const Commit& commit) {
  saw_commit(commit);
  expect(commit.message == write, "a write was answered with another's commit");
  if (is_mark(write)) {
    mark_added_at_[commit.id] = write;
  } else {
    facts_[position_of(commit.id).branch].writes.insert(write);
  }
}

void Oracle::used_key(const std::string& key, const Commit& commit) {
  const auto first =
      commit_of_key_.try_emplace({position_of(commit.id).branch, key}, commit.id).first;
  expect(first->second == commit.id, "one idempotency key made two commits");
}

void Oracle::failed(const std::string& write) {
  expect(!seen_.contains(write), "a write that was read was reported to have no effect");
  failed_.insert(write);
}

void Oracle::inherited(BranchId branch, const std::set<std::string>& writes) {
  facts_[branch].writes.insert(writes.begin(), writes.end());
}

void Oracle::created(BranchId branch, std::string_view name) {
  const auto known = facts_.find(branch);
  expect(known == facts_.end() || known->second.name == name, "two branches have one id");
  facts_of(branch, name);
}

void Oracle::ended_deleting(const Facts& before, std::string_view name) {
  for (const auto& [id, facts] : before) {
    if (facts.name == name) facts_[id].is_deleted = true;
  }
}

}  // namespace omnigraph::simulation
