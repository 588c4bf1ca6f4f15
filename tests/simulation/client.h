#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "simulation/faulty_store.h"
#include "simulation/fleet.h"
#include "simulation/oracle.h"
#include "simulation/stream_oracle.h"
#include "transfer/load.h"

namespace omnigraph::simulation {

// A write whose sender was told `recovery_required`.
struct Doubt {
  std::string write;
  std::string operation_id;
};

// Each secret is one row, which is written once and then only copied.
struct Secrets {
  static constexpr std::string_view kType = "node Secret { name: String @key text: String? }";

  std::map<std::string, Ulid> told;  // with the commits that were acknowledged
  std::set<std::string> doomed;      // a purge has begun
  std::set<std::string> purged;      // and one has been acknowledged
};

// What clients have been told about one proposal.
struct ProposalFacts {
  Commit commit;                 // its message names it
  std::set<std::string> writes;  // that it brings to its target
  std::optional<Ulid> publication;
  std::set<std::string> publishers;  // who have tried
  bool is_published = false;
  bool is_refused = false;  // an answer has said that it will never be published
  bool is_doomed = false;   // a drop has begun
  bool is_dropped = false;  // and one has been acknowledged
};

struct Proposals {
  std::map<Ulid, ProposalFacts> by_id;
  std::vector<Ulid> in_order;
  std::map<std::pair<BranchId, std::string>, Ulid> by_key;  // with the target's id
  bool may_have_lost_keys = false;  // to a cleanup whose clock was a year ahead
};

struct Shared {
  Storage storage;
  std::unique_ptr<Fleet> fleet;  // null unless writes are passed on
  Oracle oracle;
  StreamOracle streams;
  std::vector<Doubt> doubts;
  uint64_t writes_begun = 0;
  uint64_t cleanups_begun = 0;
  bool has_merged_beside_cleanup = false;
  bool is_calm = false;  // no faults and no rivals, so nothing may fail
  bool has_streams = false;
  bool has_migrations = false;
  bool has_seats = false;
  bool has_large_writes = false;
  uint64_t extra_cleanups = 0;  // per thousand actions
  bool has_secrets = false;
  Secrets secrets;
  bool has_proposals = false;
  Proposals proposals;
  bool traces = false;

  std::string more_types() const {
    return fmt::format("{}\n{}", has_streams ? StreamOracle::kType : "",
                       has_secrets ? Secrets::kType : "");
  }
};

// One thread of a process, which does random things and tells the oracle what it hears.
class Client {
 public:
  Client(Shared& shared, ProcessPtr process, std::shared_ptr<Graph> graph,
         std::shared_ptr<FleetMember> member = nullptr)
      : shared_(&shared),
        oracle_(&shared.oracle),
        process_(std::move(process)),
        graph_(std::move(graph)),
        member_(std::move(member)) {}

  void act();
  // Settles every doubt, and reads all that should be there.
  void audit();
  void clean();
  // Loads a seat in an entry that loses its slot to a write of `rival` with the same commit id.
  void contest_a_slot(Client& rival);

 private:
  enum class WriteKind : uint8_t { kPlain, kClaim, kKeyed, kBulk };

  void begin(std::string action);
  // Whether there is a value that this process lived to hear. Fails the run on an error that
  // neither the faults nor `allowed` explain.
  template <typename T>
  bool heard(const Result<T>& result, std::initializer_list<Reason> allowed = {});
  std::string any_branch();
  std::set<std::string> writes_before(BranchId branch) const;

  BranchStatePtr read(const std::string& branch);
  void write(WriteKind kind);
  Result<WriteOutcome> send(WriteKind kind, const WriteOptions& options);
  Result<LoadOutcome> load_lines(std::string_view lines, LoadMode mode, bool is_bulk,
                                 const WriteOptions& options,
                                 const std::function<void()>& before_commit = {});
  void load_seat(std::string_view lines, LoadMode mode, bool is_bulk,
                 const std::function<void()>& before_commit = {});
  void take_seat();
  void add_seat_or_give_up();
  void rewrite_counters();
  void migrate();
  // In secrets.cpp.
  void handle_secrets();
  void tell_secret();
  void copy_secrets();
  void purge_secret(const std::string& name);
  Status check_secrets(const BranchState& state);
  void audit_secrets();
  // In proposing.cpp.
  void handle_proposals();
  ProposalFacts* propose_write(const Proposing& asked, const std::string& target);
  ProposalFacts* propose_merge();
  ProposalFacts& heard_of(const Commit& proposal, std::set<std::string> writes);
  void decide_on(ProposalFacts& proposal);
  void publish(ProposalFacts& proposal);
  void drop(ProposalFacts& proposal);
  void read_proposal(ProposalFacts& proposal);
  void note_publication(ProposalFacts& proposal, std::optional<Ulid> id);
  void note_refusal(ProposalFacts& proposal, const Error& error);
  void expect_ended(const ProposalFacts& proposal, const Error& error);
  bool on_itself_or_a_base(const ProposalFacts& proposal, bool ProposalFacts::* fact) const;
  void audit_proposals();

  void heard_failure(const WriteOptions& options, const Error& error);
  void stream(size_t chain);
  void settle(const Doubt& doubt);
  void create_branch();
  void delete_branch();
  void merge(const std::string& source, const std::string& target);
  void travel_back();
  void walk_history(const BranchState& head);
  void travel_by_time(const BranchState& head, const std::vector<Commit>& newest_first);
  bool knows_the_time() const;

  Shared* shared_;
  Oracle* oracle_;
  ProcessPtr process_;
  std::shared_ptr<Graph> graph_;
  std::shared_ptr<FleetMember> member_;  // null unless the process is a server of a fleet

  // Of the request under way.
  std::string action_;
  Facts before_;
  uint64_t removals_before_ = 0;
  std::set<std::string> purged_before_;
};

}  // namespace omnigraph::simulation
