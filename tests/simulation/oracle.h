#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "branch/graph.h"

namespace omnigraph::simulation {

// What clients have been told about one branch.
struct BranchFacts {
  std::string name;
  Version version = 0;
  std::set<std::string> writes;
  bool is_deleted = false;
};
using Facts = std::map<BranchId, BranchFacts>;

// Remembers every answer that a client has heard, and checks each new one against those that were
// heard before its request began.
class Oracle {
 public:
  const Facts& facts() const { return facts_; }
  const std::vector<Ulid>& commits() const { return commits_; }
  const std::optional<std::string>& violation() const { return violation_; }
  void expect(bool holds, std::string_view claim);

  void saw_commit(const Commit& commit);
  // `before` are the facts when the request began.
  void saw_head(const Facts& before, const BranchState& state);
  void saw_missing(const Facts& before, std::string_view name);
  void saw_refusal(const Facts& before, std::string_view name, Version actual);
  // Reads every row. `required` must be among the writes.
  Status check_rows(const BranchState& state, const std::set<std::string>& required);

  // A migration goes by the name of its mark.
  void committed(const std::string& write, const Commit& commit);
  void used_key(const std::string& key, const Commit& commit);
  void failed(const std::string& write);
  // From the one to the other, no branch may have the write.
  void began_proposing(const std::string& write) { unpublished_.insert(write); }
  void began_publishing(const std::string& write) { unpublished_.erase(write); }
  void inherited(BranchId branch, const std::set<std::string>& writes);
  void created(BranchId branch, std::string_view name);
  void began_deleting(std::string_view name) { deleting_.emplace(name); }
  void ended_deleting(const Facts& before, std::string_view name);

 private:
  BranchFacts& facts_of(BranchId branch, std::string_view name);
  Status check_seats(const Snapshot& snapshot);
  void check_marks(const BranchState& state, const std::vector<Row>& writes);

  Facts facts_;
  std::vector<Ulid> commits_;
  std::map<std::pair<BranchId, Version>, Ulid> commit_at_;
  std::map<std::pair<BranchId, std::string>, Ulid> commit_of_key_;
  std::map<Ulid, uint64_t> write_count_at_;
  std::map<Ulid, std::string> mark_added_at_;
  std::set<std::string> failed_;
  std::set<std::string> unpublished_;
  std::set<std::string> seen_;
  std::set<std::string, std::less<>> deleting_;  // names that anyone has ever tried to delete
  std::optional<std::string> violation_;
};

}  // namespace omnigraph::simulation
