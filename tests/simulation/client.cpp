#include "simulation/client.h"

#include <algorithm>
#include <utility>

#include "admin/cleanup/cleanup.h"
#include "branch/branch_table.h"
#include "branch/clock.h"
#include "history/merge/commit_graph.h"
#include "history/merge/merge.h"
#include "simulation/workload_schema.h"
#include "transfer/stream/stream_commit.h"
#include "write/migrate/migrate.h"

namespace omnigraph::simulation {
namespace {

using namespace std::chrono_literals;

Status count_write(Draft& draft) {
  const Snapshot& snapshot = draft.editor.snapshot();
  const TypeId type = snapshot.schema().find_node("Counter")->id;
  const std::string name = std::to_string(std::to_underlying(draft.base.branch_id));
  const auto ordinal = OG_TRY(snapshot.table(type).find(name));
  const int64_t count = ordinal ? OG_TRY(snapshot.table(type).row(*ordinal)).values[1].as_int() : 0;
  const Row row{.id = name, .values = {Value(name), Value(count + 1)}};
  if (ordinal) {
    draft.editor.replace(type, *ordinal, row);
  } else {
    OG_TRY(draft.editor.add(type, row));
  }
  return {};
}

Result<bool> is_criss_cross(Graph& graph, const std::string& source, const std::string& target) {
  CommitGraph commits(graph);
  const CommitGraph::Node* one = OG_TRY(commits.add(*OG_TRY(graph.head(source))));
  const CommitGraph::Node* other = OG_TRY(commits.add(*OG_TRY(graph.head(target))));
  return OG_TRY(commits.merge_bases(*one, *other)).size() > 1;
}

std::string seat_line(uint64_t seat, uint64_t holder) {
  return fmt::format(R"({{"type":"Seat","data":{{"name":"s{}","holder":"h{}"}}}})"
                     "\n",
                     seat, holder);
}

}  // namespace

void Client::begin(std::string action) {
  action_ = std::move(action);
  before_ = oracle_->facts();
  purged_before_ = shared_->secrets.purged;
  removals_before_ = shared_->storage.removals;
}

template <typename T>
bool Client::heard(const Result<T>& result, std::initializer_list<Reason> allowed) {
  if (shared_->traces) {
    fmt::print("{:>10} {} {}: {}\n", process_->steady_time().count(),
               process_->is_alive() ? "live" : "dead", action_,
               result ? "ok" : result.error().message());
  }
  if (result || !process_->is_alive()) return process_->is_alive();
  const Reason reason = result.error().reason();
  const bool is_fault = reason == Reason::kStorageUnavailable || reason == Reason::kOverloaded ||
                        reason == Reason::kRecoveryRequired;
  // A request that outlasts a cleanup's lease may find its snapshot's segments gone.
  const bool was_outrun = reason == Reason::kCorrupt &&
                          shared_->storage.removals != removals_before_ &&
                          result.error().message().contains("segments/");
  const bool was_dropped = reason != Reason::kHistoryDropped || shared_->cleanups_begun > 0;
  const bool is_allowed = std::ranges::find(allowed, reason) != allowed.end() && was_dropped;
  if (!is_allowed && (shared_->is_calm || !(is_fault || was_outrun))) {
    oracle_->expect(false, fmt::format("{} failed: {}", action_, result.error().message()));
  }
  return false;
}

template bool Client::heard(const Status&, std::initializer_list<Reason>);
template bool Client::heard(const Result<WriteOutcome>&, std::initializer_list<Reason>);
template bool Client::heard(const Result<MergeOutcome>&, std::initializer_list<Reason>);
template bool Client::heard(const Result<Commit>&, std::initializer_list<Reason>);
template bool Client::heard(const Result<BranchStatePtr>&, std::initializer_list<Reason>);
template bool Client::heard(const Result<std::vector<Commit>>&, std::initializer_list<Reason>);

std::string Client::any_branch() {
  constexpr const char* kNames[] = {"main", "main", "main", "a", "a", "b"};
  return kNames[process_->random() % std::size(kNames)];
}

std::set<std::string> Client::writes_before(BranchId branch) const {
  const auto facts = before_.find(branch);
  return facts == before_.end() ? std::set<std::string>() : facts->second.writes;
}

void Client::act() {
  World& world = process_->world();
  if (!shared_->doubts.empty() && world.happens(500)) {
    const Doubt doubt = shared_->doubts.back();
    shared_->doubts.pop_back();
    return settle(doubt);
  }
  if (shared_->has_secrets && world.happens(350)) return handle_secrets();
  if (shared_->has_proposals && world.happens(300)) return handle_proposals();
  if (member_ && world.happens(800)) return write(static_cast<WriteKind>(world.below(5) % 3));
  if (shared_->has_seats && world.happens(800)) return take_seat();
  if (shared_->has_streams && world.happens(120)) return stream(world.below(StreamOracle::kChains));
  if (shared_->has_migrations && world.happens(150)) return migrate();
  if (world.happens(shared_->extra_cleanups)) return clean();
  if (shared_->has_large_writes && world.happens(100)) return rewrite_counters();
  const uint64_t roll = world.below(100);
  if (roll < 48)
    return write(static_cast<WriteKind>(roll % 6 < 2 ? 0 : roll % 6 < 4 ? 1 : roll % 6 - 2));
  if (roll < 60) return void(read(any_branch()));
  if (roll < 68) return create_branch();
  if (roll < 72) return delete_branch();
  if (roll < 82) {
    const std::string source = any_branch();
    return merge(source, any_branch());
  }
  if (roll < 86) return travel_back();
  if (roll < 93) return clean();
  begin("maintenance");
  heard(roll < 96 ? graph_->optimize(any_branch()) : graph_->finish_maintenance(),
        {Reason::kNotFound, Reason::kCorrupt});
}

BranchStatePtr Client::read(const std::string& branch) {
  begin("read " + branch);
  const auto head = graph_->head(branch);
  if (!heard(head, {Reason::kNotFound})) {
    if (process_->is_alive() && head.error().reason() == Reason::kNotFound)
      oracle_->saw_missing(before_, branch);
    return nullptr;
  }
  oracle_->saw_head(before_, **head);
  heard(oracle_->check_rows(**head, writes_before((*head)->branch_id)));
  heard(check_secrets(**head));
  return *head;
}

Result<WriteOutcome> Client::send(WriteKind kind, const WriteOptions& options) {
  const std::string& name = *options.message;
  if (kind != WriteKind::kBulk) {
    // Another process may run this, and may do so after this client has gone.
    const Prepare prepare = [name, oracle = oracle_, world = &process_->world(),
                             is_timely = knows_the_time()](Draft& draft) -> Result<Json> {
      const EntityType& type = *draft.base.snapshot.schema().find_node("Write");
      OG_TRY(draft.editor.add(type.id, write_row(type, name)));
      OG_TRY(count_write(draft));
      // Slow enough for others to get in first, and now and then for a hold to need renewing.
      if (draft.is_aside) world->sleep(world->up_to(world->happens(100) ? 7s : 200ms));
      OG_TRY(draft.check_size(1));
      oracle->expect(!is_timely || std::chrono::abs(draft.now - world->true_time()) < 1h,
                     "another process's wrong clock has dated a write");
      draft.at_commit.emplace_back([](Draft& commit, WriteResult& result) {
        result = Json(commit.base.commit.version);
        return true;
      });
      return Json();
    };
    return member_ && !options.proposal ? shared_->fleet->write(*member_, *graph_, options, prepare)
                                        : graph_->write(options, prepare);
  }
  const BranchStatePtr known = OG_TRY(graph_->known_head(options.branch));
  const auto loaded =
      load_lines(write_as_lines(known->snapshot.schema(), name), LoadMode::kAppend, true, options);
  if (loaded) return WriteOutcome{.commit = loaded->commit};
  // The lines name properties that a migration has since dropped or renamed.
  if (shared_->has_migrations && loaded.error().reason() == Reason::kInvalidInput) {
    return fail(Reason::kReadSetConflict, "{}", loaded.error().message());
  }
  return Failure(loaded.error());
}

Result<LoadOutcome> Client::load_lines(std::string_view lines, LoadMode mode, bool is_bulk,
                                       const WriteOptions& options,
                                       const std::function<void()>& before_commit) {
  LoadOptions how{.mode = mode,
                  .tuning = {.inline_bytes = is_bulk ? 0 : kKiB, .chunk_bytes = kKiB}};
  // A large load is slow, so that others get in between its segments and its commit.
  const Microseconds delay = process_->world().up_to(shared_->has_seats ? 100ms : 3s);
  how.on_progress = [&](const LoadProgress& progress) {
    if (progress.phase != LoadProgress::Phase::kCommitting) return;
    before_commit ? before_commit() : process_->sleep(delay);
  };
  StringSource input(lines);
  return load(*graph_, input, how, options);
}

void Client::take_seat() {
  World& world = process_->world();
  if (world.happens(350)) return add_seat_or_give_up();
  // The few names in play move on, so that some are always free.
  const uint64_t first = world.now() / 200ms * 2;
  const uint64_t seat = first + world.below(2);
  std::string lines = seat_line(seat, first + world.below(2));
  if (world.happens(400)) {
    lines += fmt::format(R"({{"edge":"Faces","from":"s{0}","to":"s{0}"}})"
                         "\n",
                         seat);
  }
  const bool is_bulk = world.happens(500);
  load_seat(lines, world.happens(500) ? LoadMode::kAppend : LoadMode::kMerge, is_bulk);
}

// Chance seldom lines all of this up: the rival commits after the load's last look at the log, and
// the load shares its entry with a write that takes the rival's commit id and then drops out.
void Client::contest_a_slot(Client& rival) {
  World& world = process_->world();
  const OpenBranchPtr main = graph_->branch_table().resolve("main").value();
  bool has_contested = false;
  load_seat(seat_line(0, 0), LoadMode::kAppend, true, [&] {
    if (std::exchange(has_contested, true)) return;
    rival.load_seat(seat_line(world.below(2), world.below(2)), LoadMode::kAppend, false);
    main->committer().pause_writes(true);
    process_->spawn([neighbour = *this]() mutable { neighbour.add_seat_or_give_up(); });
    process_->spawn([main, &world] {
      world.sleep(world.up_to(600ms));
      main->committer().pause_writes(false);
    });
    process_->sleep(1ms);
  });
}

void Client::load_seat(std::string_view lines, LoadMode mode, bool is_bulk,
                       const std::function<void()>& before_commit) {
  begin(fmt::format("load {} {}", is_bulk ? "in bulk" : "inline", lines));
  const auto loaded = load_lines(lines, mode, is_bulk, {}, before_commit);
  if (heard(loaded, {Reason::kKeyConflict, Reason::kConstraintViolation})) {
    oracle_->saw_commit(*loaded->commit);
    heard(oracle_->check_rows(**graph_->known_head("main"), {}));
  }
}

// Like a claim, it drops out after a lost race. The writes behind it were then evaluated on a state
// that never came to be.
void Client::add_seat_or_give_up() {
  const std::string name = fmt::format("own{}", ++shared_->writes_begun);
  begin("add seat " + name);
  bool has_tried = false;
  const auto added = graph_->write({}, [&](Draft& draft) -> Result<Json> {
    if (std::exchange(has_tried, true)) return fail(Reason::kReadSetConflict, "it lost a race");
    const TypeId seats = draft.base.snapshot.schema().find_node("Seat")->id;
    OG_TRY(draft.editor.add(seats, {.id = name, .values = {Value(name), Value(name)}}));
    return Json();
  });
  heard(added, {Reason::kReadSetConflict});
}

// It adds no row, so only the check of what it read can keep it from undoing a rival's increment.
void Client::rewrite_counters() {
  begin("rewrite the counters");
  const auto rewrite = [&](Draft& draft) -> Result<Json> {
    const Snapshot& snapshot = draft.editor.snapshot();
    const Table counters = snapshot.table(snapshot.schema().find_node("Counter")->id);
    for (size_t index = 0; index < counters.row_group_count(); ++index) {
      const RowGroup group = OG_TRY(counters.row_group(index));
      for (const Ordinal ordinal : group.ordinals) {
        draft.editor.replace(counters.type().id, ordinal, OG_TRY(counters.row(ordinal)));
      }
    }
    if (draft.is_aside) process_->sleep(process_->world().up_to(500ms));
    return Json();
  };
  heard(graph_->write({.placement = Placement::kAside}, rewrite));
}

// An object store corrects a wrong clock. On a local disk nothing can.
bool Client::knows_the_time() const {
  return !shared_->storage.machine || process_->clock_error() < kClockTolerance;
}

void Client::write(WriteKind kind) {
  const std::string name = fmt::format("w{}", ++shared_->writes_begun);
  WriteOptions options{.branch = any_branch(), .message = name};
  begin(fmt::format("write {} of kind {} to {}", name, std::to_underlying(kind), options.branch));
  if (shared_->has_large_writes && process_->world().happens(250)) {
    options.placement = Placement::kAside;
  }
  if (kind == WriteKind::kKeyed && knows_the_time())
    options.idempotency = {fmt::format("k{}", process_->random() % 3)};
  if (kind == WriteKind::kClaim) {
    Version& expected = options.preconditions.manifest_version.emplace(0);
    for (const auto& [id, facts] : before_) {
      if (facts.name == options.branch) expected = facts.version;
    }
  }

  const Result<WriteOutcome> outcome = send(kind, options);
  if (heard(outcome, {Reason::kNotFound, Reason::kPreconditionFailed, Reason::kReadSetConflict})) {
    const Commit& commit = *outcome->commit;
    oracle_->committed(outcome->replayed ? *commit.message : name, commit);
    if (outcome->replayed) oracle_->failed(name);
    oracle_->expect(
        kind == WriteKind::kBulk || outcome->result.record() == Json(commit.version - 1),
        "a write was answered with the result of another attempt");
    if (options.idempotency) oracle_->used_key(options.idempotency->key, commit);
    const auto expected = options.preconditions.manifest_version;
    oracle_->expect(!expected || commit.version == *expected + 1,
                    "a precondition did not hold at the commit");
    const auto facts = before_.find(position_of(commit.id).branch);
    oracle_->expect(facts == before_.end() || !facts->second.is_deleted,
                    "a deleted branch was written");
    return;
  }
  if (process_->is_alive()) heard_failure(options, outcome.error());
}

void Client::migrate() {
  const std::string mark = fmt::format("mark_{}", ++shared_->writes_begun);
  const WriteOptions options{.branch = any_branch(), .message = mark};
  begin(fmt::format("migrate {} to {}", options.branch, mark));
  const std::string source =
      schema_source({mark, process_->world().happens(500)}, shared_->more_types());
  const auto outcome = apply_schema(*graph_, *parse_schema(source, "schema.pg", *process_).value(),
                                    options, DataLoss::kAllow);
  if (heard(outcome, {Reason::kNotFound})) {
    oracle_->committed(mark, *outcome->commit);
    read(options.branch);
  } else if (process_->is_alive()) {
    heard_failure(options, outcome.error());
  }
}

void Client::heard_failure(const WriteOptions& options, const Error& error) {
  const std::string& name = *options.message;
  if (error.reason() == Reason::kRecoveryRequired) {
    // A keyed write's operation may be that of the first with its key.
    const std::string* id = error.details()["recovery_required"]["operation_id"].as_string();
    oracle_->expect(id != nullptr, "an unknown outcome has no operation id");
    if (id != nullptr && !options.idempotency) shared_->doubts.push_back({name, *id});
    return;
  }
  oracle_->failed(name);
  if (error.reason() == Reason::kNotFound) oracle_->saw_missing(before_, options.branch);
  if (error.reason() == Reason::kPreconditionFailed) {
    oracle_->saw_refusal(
        before_, options.branch,
        std::stoull(*error.details()["precondition_failure"]["actual"].as_string()));
  }
}

void Client::stream(size_t chain) {
  StreamOracle& streams = shared_->streams;
  const uint64_t before = streams.acknowledged(chain);
  const uint64_t first = before + 1 - std::min(before, process_->random() % 3);
  begin(fmt::format("stream chain {} from {}", chain, first));
  const auto known = graph_->known_head("main");
  if (!heard(known)) return;
  const std::string lines = streams.lines(chain, first, 1 + process_->random() % 4);
  std::vector<StreamChunk> chunks;
  chunks.push_back(StreamParser((*known)->snapshot).parse(lines).value());
  StreamProgress progress;
  const auto answers = commit_stream_chunks(*graph_, {}, std::move(chunks), progress);
  if (!heard(answers)) return;
  streams.saw_acknowledgements(*oracle_, chain, before, first, answers->acknowledgements());

  const uint64_t acknowledged = streams.acknowledged(chain);
  if (const BranchStatePtr head = read("main")) {
    heard(streams.check_row(*oracle_, chain, acknowledged, head->snapshot));
  }
}

void Client::settle(const Doubt& doubt) {
  begin(fmt::format("settle {} of {}", doubt.operation_id, doubt.write));
  const auto status = graph_->settle_operation(doubt.operation_id);
  if (!heard(status, {Reason::kHistoryDropped})) return;
  if (status->commit) {
    oracle_->committed(doubt.write, *status->commit);
  } else {
    oracle_->failed(doubt.write);
  }
}

void Client::create_branch() {
  const BranchStatePtr from = read(any_branch());
  if (!from) return;
  const std::set<std::string> writes = writes_before(from->branch_id);
  const std::string name = process_->world().happens(600) ? "a" : "b";
  begin(fmt::format("create {} from {}", name, from->commit.id.text()));
  const auto created = graph_->create_branch(name, *from, std::nullopt);
  if (!heard(created, {Reason::kAlreadyExists, Reason::kHistoryDropped})) return;
  oracle_->created(created->id, name);
  oracle_->inherited(created->id, writes);
}

void Client::delete_branch() {
  const std::string name = process_->world().happens(500) ? "a" : "b";
  begin("delete " + name);
  oracle_->began_deleting(name);
  if (heard(graph_->delete_branch(name), {Reason::kNotFound}))
    oracle_->ended_deleting(before_, name);
}

void Client::merge(const std::string& source, const std::string& target) {
  if (source == target) return;
  begin(fmt::format("merge {} into {}", source, target));
  const auto merged =
      merge_branch(*graph_, source, std::nullopt, {.allow_data_loss = true}, {.branch = target});
  shared_->has_merged_beside_cleanup |= shared_->storage.removals != removals_before_;
  // A merge that outlasts a cleanup can make a criss-cross whose bases' own base is gone. The rows
  // on which they differ then have no base, and conflict.
  if (!merged && merged.error().reason() == Reason::kMergeConflict &&
      shared_->has_merged_beside_cleanup && is_criss_cross(*graph_, source, target) != false) {
    return;
  }
  oracle_->expect(merged || !process_->is_alive() || merged.error().reason() != Reason::kCorrupt,
                  "a merge took what a cleanup had removed for damage");
  // Only a source that has moved on or gone, or a base that only it needed, can have been dropped.
  const bool is_heard = shared_->is_calm
                            ? heard(merged)
                            : heard(merged, {Reason::kNotFound, Reason::kHistoryDropped});
  if (!is_heard || !merged->commit) return;
  oracle_->saw_commit(*merged->commit);
  const BranchId from = position_of(*merged->commit->merged_parent).branch;
  if (before_.contains(from) && before_.at(from).name == source) {
    oracle_->inherited(position_of(merged->commit->id).branch, writes_before(from));
  }
}

void Client::travel_back() {
  const std::vector<Ulid>& commits = oracle_->commits();
  const Ulid id = commits[process_->random() % commits.size()];
  begin("read commit " + id.text());
  const auto state = graph_->state_at(id);
  if (!heard(state, {Reason::kHistoryDropped})) return;
  heard(oracle_->check_rows(**state, {}));
  heard(check_secrets(**state));
}

void Client::clean() {
  ++shared_->cleanups_begun;
  shared_->proposals.may_have_lost_keys |= !knows_the_time();
  CleanupPolicy policy{.keep = 1 + process_->random() % 3};
  if (process_->world().happens(200)) policy.older_than = process_->world().up_to(5s);
  begin(fmt::format("cleanup keeping {}", *policy.keep));
  heard(clean_up(*graph_, policy));
}

void Client::walk_history(const BranchState& head) {
  begin("walk the history of " + head.branch);
  std::vector<Commit> walked;
  const auto visit = [&](const LoggedCommit& logged) -> Result<bool> {
    const Commit& commit = logged.commit;
    const Commit* later = walked.empty() ? nullptr : &walked.back();
    oracle_->saw_commit(commit);
    if (later && position_of(later->id).branch == position_of(commit.id).branch) {
      oracle_->expect(later->version == commit.version + 1, "a version was skipped");
    }
    oracle_->expect(!later || later->created_at >= commit.created_at ||
                        commit.created_at > process_->world().true_time() + 1h,
                    "time went back, though not from a wrong clock");
    walked.push_back(commit);
    if (shared_->traces) fmt::print("{:>15} at {}\n", commit.id.text(), commit.created_at.count());
    const BranchStatePtr state = OG_TRY(graph_->state_at(commit.id));
    OG_TRY(oracle_->check_rows(*state, {}));
    OG_TRY(check_secrets(*state));
    return true;
  };
  heard(graph_->walk_back(head.commit.id, visit), {Reason::kHistoryDropped});
  oracle_->expect(!walked.empty(), "a branch's own head has been dropped");
  if (!walked.empty()) travel_by_time(head, walked);
}

void Client::travel_by_time(const BranchState& head, const std::vector<Commit>& newest_first) {
  const Microseconds time = newest_first[process_->random() % newest_first.size()].created_at;
  const Microseconds now = process_->world().true_time();
  const auto is_misdated = [&](const Commit& commit) { return commit.created_at > now + 1h; };
  // A date that only a wrong clock has shown means the commits which that clock dated.
  const auto wanted = std::ranges::find_if(newest_first, [&](const Commit& commit) {
    return commit.created_at <= time && is_misdated(commit) == (time > now + 1h);
  });
  begin(fmt::format("read {} at time {}", head.branch, time.count()));
  const auto state = graph_->state_at_time(head.branch, time);
  // Clocks that differ a little may put the time next to a misdated commit.
  const bool may_be_refused = std::ranges::any_of(newest_first, is_misdated);
  if (may_be_refused && !state && state.error().reason() == Reason::kInvalidInput) return;
  if (!heard(state, {Reason::kHistoryDropped})) return;
  // A head that a wrong clock has dated counts as made just now.
  bool may_be_head = is_misdated(head.commit) && time > now - 1min;
  // Once cleanup has dropped the wrong dates, a time in the future means the head again.
  const RetentionPtr retention = graph_->context().logs->retention().known();
  may_be_head |= is_misdated(*wanted) && !retention->keeps(position_of(wanted->id));
  const Commit& found = (*state)->commit;
  oracle_->expect(found.id == wanted->id || (may_be_head && found.id == head.commit.id),
                  fmt::format("a read by time gave {} for {}", found.id.text(), wanted->id.text()));
}

void Client::audit() {
  for (const Doubt& doubt : std::exchange(shared_->doubts, {})) settle(doubt);
  if (shared_->has_proposals) audit_proposals();
  for (size_t chain = 0; shared_->has_streams && chain < StreamOracle::kChains; ++chain)
    stream(chain);
  std::vector<std::string> live;
  for (const char* name : {"a", "b", "main"}) {
    const BranchStatePtr head = read(name);
    if (!head) continue;
    live.emplace_back(name);
    walk_history(*head);
  }
  begin("list branches");
  if (const auto listed = graph_->branches(); heard(listed)) {
    oracle_->expect(std::ranges::equal(*listed, live, {}, &BranchInfo::name),
                    "the list of branches is wrong");
  }
  if (live.empty()) return oracle_->expect(false, "main cannot be read");
  const std::string target = live[process_->random() % live.size()];
  for (const std::string& source : live) merge(source, target);
  read(target);
  if (shared_->has_secrets) audit_secrets();
}

}  // namespace omnigraph::simulation
