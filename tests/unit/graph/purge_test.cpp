#include "admin/purge/purge.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "admin/backup/backup.h"
#include "admin/cleanup/cleanup.h"
#include "admin/optimize.h"
#include "admin/reachable.h"
#include "admin/repair/verify.h"
#include "admin/rewrite/history_rewrite.h"
#include "base/io.h"
#include "branch/checkpoint.h"
#include "branch/context.h"
#include "branch/idempotency.h"
#include "branch/pause.h"
#include "branch/pin.h"
#include "history/merge/merge.h"
#include "storage/forwarding_store.h"
#include "support/settable_clock.h"
#include "support/test_graph.h"
#include "table/fold.h"
#include "text/json_bytes.h"
#include "transfer/load.h"
#include "unit/graph/people_graph.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"

namespace omnigraph::testing {
namespace {

constexpr std::string_view kLeak = "9f86d081884c7d65";

Result<WriteOutcome> put_person(Graph& graph, const std::string& name, std::string_view note,
                                const std::string& branch = "main") {
  return graph.write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
    const Entity person{.values = {Value(name), Value(note)}};
    OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], person));
    return Json();
  });
}

// Acts as if its process had died once it has made so many writes.
class DyingStore final : public ForwardingStore {
 public:
  DyingStore(std::shared_ptr<ObjectStore> store, int writes)
      : ForwardingStore(std::move(store)), writes_left_(writes) {}

  Status put(const std::string& key, std::string_view bytes) override {
    OG_TRY(live());
    return inner().put(key, bytes);
  }
  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    OG_TRY(live());
    return inner().create(key, bytes);
  }
  Status remove(std::span<const std::string> keys) override {
    OG_TRY(inner().remove(keys.first(writes_left_ > 0 ? keys.size() / 2 : 0)));
    OG_TRY(live());
    return inner().remove(keys);
  }

 private:
  Status live() {
    return --writes_left_ > 0 ? Status() : fail(Reason::kPermissionDenied, "it is dead");
  }

  std::atomic<int> writes_left_;
};

TEST(Purge, CutShortAtAnyWriteItIsWholeOrNothingAndFinishesWhenRunAgain) {
  const PurgeRequest request{"Person", {"ann"}};
  std::set<size_t> rows_seen;
  for (int writes = 1;; ++writes) {
    SCOPED_TRACE(writes);
    const TestGraph graph(people_schema(false));
    must(put_person(*graph, "ann", kLeak));
    must(graph->optimize("main"));
    must(graph->create_branch("side", *must(graph->head("main")), {}));
    must(put_person(*graph, "bob", "stays"));

    const auto dying = std::make_shared<DyingStore>(graph.another_store(), writes);
    if (purge(*must(Graph::open(dying, graph.options())), request)) break;

    // Writers go on by themselves, if need be by ending the pause.
    must(put_person(*graph, "cy", "later"));
    must(put_person(*graph, "cy", "later", "side"));
    const auto cold = graph.another_handle();
    const size_t rows = people_in(must(cold->head("main"))->snapshot).rows.size();
    EXPECT_EQ(people_in(must(cold->head("side"))->snapshot).rows.size(), rows - 1);
    EXPECT_TRUE(must(verify_graph(*cold)).problems.empty());
    rows_seen.insert(rows);

    must(purge(*cold, request));
    EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
    EXPECT_EQ(people_in(must(graph->head("main"))->snapshot).rows.size(), 2U);
  }
  EXPECT_EQ(rows_seen, (std::set<size_t>{2, 3}));
}

TEST(Purge, AMergeThatBeganBeforeItDoesNotBringTheRowBack) {
  const TestGraph graph(people_schema(false));
  must(graph->create_branch("side", *must(graph->head("main")), {}));
  must(put_person(*graph, "ann", kLeak, "side"));
  must(put_person(*graph, "bob", "stays", "side"));
  const SchemaPtr wider = must(parse_schema(people_schema(true), "people.pg", graph.environment()));
  must(apply_schema(*graph, *wider, {.branch = "side"}, DataLoss::kRefuse));

  bool has_purged = false;
  const auto purge_meanwhile = [&] {
    if (!std::exchange(has_purged, true)) must(purge(*graph.another_handle(), {"Person", {"ann"}}));
    return Status();
  };
  must(merge_branch(*graph, "side", {}, {.allow_schema_change = purge_meanwhile}, {}));

  EXPECT_TRUE(has_purged);
  EXPECT_EQ(people_in(must(graph->head("main"))->snapshot).rows,
            (PeopleRows{{"Person bob", {{"name", "bob"}, {"note", "stays"}}}}));
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

TEST(Purge, AWriteThatWasPreparedBeforeItDoesNotBringTheValueBack) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", kLeak));
  int attempts = 0;
  must(graph->write({.placement = Placement::kAside}, [&](Draft& draft) -> Result<Json> {
    const TypeId people = draft.base.snapshot.schema().types[0]->id;
    draft.editor.replace(people, 0, OG_TRY(draft.base.snapshot.table(people).row(0)));
    if (++attempts == 1) must(purge(*graph.another_handle(), {"Person", {"ann"}, "note"}));
    return Json();
  }));
  EXPECT_GT(attempts, 1);
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

TEST(Purge, AnIdempotencyRecordKeepsWhatItsCallerCouldSee) {
  const TestGraph graph(people_schema(false));
  std::string record;
  ByteWriter out(record);
  write_commit(out, must(graph->head("main"))->commit);
  out.fixed(Sha256());
  write_json_bytes(out, Json::object(), StringBytes::kQuoted);
  out.raw("8 bytes.");
  EXPECT_TRUE(without_purged_outcome(record).ends_with("8 bytes."));
}

TEST(Purge, NoRefusalComesFromTheRowsBeforeIt) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", kLeak));
  must(purge(*graph.another_handle(), {"Person", {"ann"}}));
  must(graph->write({.placement = Placement::kAside}, [&](Draft& draft) -> Result<Json> {
    if (people_in(draft.base.snapshot).rows.empty()) return Json();
    return fail(Reason::kConstraintViolation, "ann is in the way");
  }));
}

TEST(Purge, NoPinKeepsASegmentThatAFastClockHasDated) {
  for (const int ahead_milliseconds : {1, 200, 3'600'000}) {
    const auto clock = std::make_shared<SettableClock>();
    const TestGraph graph(people_schema(false), Backend::kMemory, {.environment = clock});
    const LoadPin pin = must(LoadPin::take(*graph));
    clock->error = std::chrono::milliseconds(ahead_milliseconds);
    must(put_person(*graph, "ann", kLeak));
    must(graph->optimize("main"));
    clock->error = {};
    must(purge(*graph, {"Person", {"ann"}}));
    EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak)) << ahead_milliseconds;
  }
}

// Lets something happen just after the first listing of everything that follows a purge's switch.
class SweptStore final : public ForwardingStore {
 public:
  SweptStore(const TestGraph& graph, std::function<void()> meanwhile)
      : ForwardingStore(graph.another_store()),
        retention_(&graph->context().logs->retention()),
        meanwhile_(std::move(meanwhile)) {}

  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    OG_TRY(inner().list(prefix, visit));
    if (prefix.empty() && meanwhile_ && must(retention_->renew())->last_purge > 0) {
      std::exchange(meanwhile_, nullptr)();
    }
    return {};
  }

 private:
  Retention* retention_;
  std::function<void()> meanwhile_;
};

TEST(Purge, NoPinKeepsAFoldThatWasMadeBeforeItsProcessHeardOfThePurge) {
  const TestGraph graph(people_schema(false));
  const LoadPin pin = must(LoadPin::take(*graph));
  must(put_person(*graph, "ann", kLeak));
  Snapshot old = must(graph->head("main"))->snapshot;
  bool has_folded = false;
  const auto store = std::make_shared<SweptStore>(graph, [&] {
    graph.environment().sleep(std::chrono::milliseconds(10));
    must(fold_tails_of(old, std::vector{old.schema().types[0]->id}));
    has_folded = true;
  });
  must(purge(*must(Graph::open(store, graph.options())), {"Person", {"ann"}}));
  EXPECT_TRUE(has_folded);
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

// A purge's sweeps heed no pin. Taking the pins away makes a cleanup do the same, at any moment.
void sweep_past_pins(const TestGraph& graph) {
  std::vector<std::string> pins;
  must(graph->objects().list("pins/", [&](const ObjectInfo& pin) {
    pins.push_back(pin.key);
    return Status();
  }));
  must(graph->objects().remove(pins));
  must(clean_up(*graph.another_handle(), {.keep = 100}));
}

// A load of edges reads its own segment of nodes. One without them misses it only at the commit.
TEST(Purge, ALoadWhoseSegmentsAreSweptStoresThemAgain) {
  for (const bool has_edge : {false, true}) {
    for (const std::string branch : {"main", "new"}) {
      const TestGraph graph(
          "node Person { name: String @key note: String? @unique }\n"
          "edge Knows: Person -> Person @card(0..1)");
      must(put_person(*graph, "ann", "stays"));
      int sweeps_left = 2;
      const auto sweep = [&](const LoadProgress& progress) {
        if (progress.phase != LoadProgress::Phase::kCommitting || sweeps_left == 0) return;
        --sweeps_left;
        sweep_past_pins(graph);
      };
      std::string lines = R"({"type":"Person","data":{"name":"bob"}})";
      if (has_edge)
        lines +=
            "\n"
            R"({"edge":"Knows","from":"bob","to":"ann"})";
      StringSource rows(lines);
      must(load(*graph, rows, {.from = "main", .on_progress = sweep, .tuning = {.inline_bytes = 0}},
                {.branch = branch}));

      EXPECT_EQ(sweeps_left, 0);
      EXPECT_EQ(people_in(must(graph.another_handle()->head(branch))->snapshot).rows.size(),
                has_edge ? 3U : 2U);
      EXPECT_TRUE(must(verify_graph(*graph)).problems.empty());
    }
  }
}

TEST(Purge, AWriteReportsALostSegmentHoweverManyCleanupsItMeets) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", "stays"));
  must(graph->optimize("main"));
  int attempts = 0;
  const auto written = graph->write({.placement = Placement::kAside}, [&](Draft&) -> Result<Json> {
    ++attempts;
    must(graph->objects().put("segments/" + graph.environment().new_ulid().text(), "garbage"));
    sweep_past_pins(graph);
    return corrupt("segments/lost", "the segment is missing");
  });
  EXPECT_EQ(must_fail(written).reason(), Reason::kCorrupt);
  EXPECT_GT(attempts, 1);
  EXPECT_LE(attempts, 5);
}

TEST(Purge, APauseThatAFastClockHasDatedEndsAfterItsLength) {
  const TestGraph graph(people_schema(false));
  GraphContext& context = graph->context();
  RetentionRecord paused{.format = 2};
  paused.pause = {context.now() + std::chrono::seconds(29), std::chrono::seconds(20)};
  ASSERT_TRUE(must(context.logs->retention().append(paused)));
  const RetentionPtr after =
      must(wait_out_pause(context, paused.epoch, context.deadline_in(std::chrono::seconds(25))));
  EXPECT_FALSE(after->pause.has_value());
}

TEST(Purge, ItsPauseEndsBeforeAWriteWouldTimeOut) {
  const TestGraph graph(people_schema(false));
  Retention& retention = graph->context().logs->retention();
  HistoryRewrite rewrite(must(open_for_survey(*graph)), must(retention.renew()), {}, {});
  must(rewrite.look());
  must(rewrite.install(std::chrono::minutes(5), [](RetentionRecord&) {}));
  const RetentionRecord paused = must(retention.read(must(retention.renew())->epoch - 1));
  EXPECT_LT(paused.pause.value().length, WriteOptions().timeout);
}

TEST(Purge, AHistoryOfManyArchivePartsIsBackedUpAndCleaned) {
  const TestGraph graph(people_schema(false));
  const Ulid first = must(put_person(*graph, "ann", kLeak)).commit->id;
  for (int count = 0; count < 140; ++count) {
    must(put_person(*graph, "bob", std::to_string(count)));
    must(graph->finish_maintenance());
  }
  const auto place = std::make_shared<MemoryStore>(graph.options().environment);
  must(back_up(*graph, place));
  EXPECT_TRUE(all_stored_bytes(*place).contains(kLeak));

  must(purge(*graph, {"Person", {"ann"}, "note"}));
  for (const uint64_t keep : {200, 70, 1}) {
    must(clean_up(*graph, {.keep = keep}));
    must(back_up(*graph, place));
    EXPECT_FALSE(all_stored_bytes(*place).contains(kLeak));
    const auto copy = must(Graph::open(place, graph.options()));
    EXPECT_TRUE(must(verify_graph(*copy)).problems.empty());
    EXPECT_EQ(copy->state_at(first).has_value(), keep == 200);
    EXPECT_EQ(people_in(must(copy->head("main"))->snapshot).rows.at("Person bob").at("note"),
              "139");
  }
}

// Whoever purges through this puts the purge in force, and leaves the old objects.
class HoardingStore final : public ForwardingStore {
 public:
  explicit HoardingStore(std::shared_ptr<ObjectStore> store) : ForwardingStore(std::move(store)) {}

  Status remove(std::span<const std::string> /*keys*/) override {
    return fail(Reason::kPermissionDenied, "it removes nothing");
  }
};

class InterruptedListingStore final : public ForwardingStore {
 public:
  InterruptedListingStore(std::shared_ptr<ObjectStore> store, std::function<void()> meanwhile)
      : ForwardingStore(std::move(store)), meanwhile_(std::move(meanwhile)) {}

  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    if (meanwhile_) std::exchange(meanwhile_, nullptr)();
    return inner().list(prefix, visit);
  }

 private:
  std::function<void()> meanwhile_;
};

TEST(Purge, ABackupThatItOvertakesStartsAgain) {
  const TestGraph graph(people_schema(false));
  for (const char* name : {"ann", "bob", "cy"}) {
    must(put_person(*graph, name, name == std::string_view("ann") ? kLeak : "stays"));
    must(graph->optimize("main"));
  }
  const auto hoarder =
      must(Graph::open(std::make_shared<HoardingStore>(graph.another_store()), graph.options()));
  const auto place = std::make_shared<MemoryStore>(graph.options().environment);
  const auto purge_meanwhile = [&] {
    EXPECT_FALSE(purge(*hoarder, {"Person", {"ann"}}).has_value());
  };
  must(back_up(*graph, std::make_shared<InterruptedListingStore>(place, purge_meanwhile)));

  EXPECT_FALSE(all_stored_bytes(*place).contains(kLeak));
  const auto copy = must(Graph::open(place, graph.options()));
  EXPECT_TRUE(must(verify_graph(*copy)).problems.empty());
  EXPECT_EQ(people_in(must(copy->head("main"))->snapshot).rows.size(), 2U);
}

// Lets another process in after a purge has been planned, and just before it pauses the writers.
class LatePauseStore final : public ForwardingStore {
 public:
  LatePauseStore(std::shared_ptr<ObjectStore> store, std::function<void()> meanwhile)
      : ForwardingStore(std::move(store)), meanwhile_(std::move(meanwhile)) {}

  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    if (key.starts_with("retention/log/") && meanwhile_) std::exchange(meanwhile_, nullptr)();
    return inner().create(key, bytes);
  }

 private:
  std::function<void()> meanwhile_;
};

TEST(Purge, ItAnswersForWhatIsCommittedAfterItWasPlanned) {
  const auto schema = [](std::string_view size) {
    return fmt::format(
        "node Team {{ name: String @key size: {} }}\n"
        "node Member {{ name: String @key }}\n"
        "edge In: Member -> Team @card(1..1)\n",
        size);
  };
  const TestGraph graph(schema("I32?"));
  const auto add = [&](const std::string& lines) {
    StringSource input(lines);
    must(load(*graph, input, {.mode = LoadMode::kMerge}, {}));
  };
  const auto expect_refusal = [&](const PurgeRequest& request, std::function<void()> meanwhile) {
    const auto late = std::make_shared<LatePauseStore>(graph.another_store(), std::move(meanwhile));
    const auto outcome = purge(*must(Graph::open(late, graph.options())), request);
    ASSERT_FALSE(outcome.has_value());
    EXPECT_EQ(outcome.error().reason(), Reason::kConstraintViolation) << outcome.error().message();
  };
  add(R"({"type": "Team", "data": {"name": "red", "size": 1}})");

  expect_refusal({"Team", {"red"}}, [&] {
    add(R"({"type": "Member", "data": {"name": "ann"}})"
        "\n"
        R"({"edge": "In", "from": "ann", "to": "red"})");
  });
  expect_refusal({"Team", {"red"}, "size"}, [&] {
    const SchemaPtr required = must(parse_schema(schema("I32"), "teams.pg", graph.environment()));
    must(apply_schema(*graph, *required, {}, DataLoss::kRefuse));
  });
  EXPECT_TRUE(must(list_purges(*graph)).empty());
  EXPECT_TRUE(must(verify_graph(*graph)).problems.empty());
}

TEST(Purge, ACleanupSparesWhatItReplacesForAsLongAsAReadMayLast) {
  TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", kLeak));
  must(put_person(*graph, "bob", "stays"));
  must(graph->optimize("main"));
  must(put_person(*graph, "ann", "changed"));
  const CleanupPolicy policy{.keep = 1, .older_than = std::chrono::hours(1)};
  graph.environment().sleep(std::chrono::hours(2));
  const BranchStatePtr being_read = must(graph.another_handle()->head("main"));

  must(clean_up(*graph, policy));
  must(clean_up(*graph, policy));
  EXPECT_EQ(people_in(being_read->snapshot).rows.size(), 2U);

  graph.environment().sleep(std::chrono::hours(2));
  must(clean_up(*graph, policy));
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

// Cannot store the objects whose keys start in one way.
class PartlyFullStore final : public ForwardingStore {
 public:
  PartlyFullStore(std::shared_ptr<ObjectStore> store, std::string prefix)
      : ForwardingStore(std::move(store)), prefix_(std::move(prefix)) {}

  Status put(const std::string& key, std::string_view bytes) override {
    OG_TRY(check_room(key));
    return inner().put(key, bytes);
  }
  Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) override {
    OG_TRY(check_room(key));
    return inner().open_writer(key);
  }

 private:
  Status check_room(const std::string& key) const {
    return key.starts_with(prefix_) ? fail(Reason::kStorageUnavailable, "no room") : Status();
  }

  std::string prefix_;
};

class InterruptedRemovalStore final : public ForwardingStore {
 public:
  InterruptedRemovalStore(std::shared_ptr<ObjectStore> store, std::function<void()> meanwhile)
      : ForwardingStore(std::move(store)), meanwhile_(std::move(meanwhile)) {}

  Status remove(std::span<const std::string> keys) override {
    if (meanwhile_) std::exchange(meanwhile_, nullptr)();
    return inner().remove(keys);
  }

 private:
  std::function<void()> meanwhile_;
};

TEST(Purge, ACleanupLeavesTheMarksToOneThatHasDroppedMore) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "bob", "taken"));
  must(graph->write({}, [&](Draft& draft) -> Result<Json> {
    const Ordinal bob = 0;
    OG_TRY(DraftWriter(draft).erase_all(*draft.base.snapshot.schema().types[0], {&bob, 1},
                                        kOnWholeRow));
    return Json();
  }));
  for (int turn = 0; turn < 8; ++turn) {
    must(put_person(*graph, "ann", std::to_string(turn)));
    if (turn == 5) must(graph->optimize("main"));
  }
  uint64_t dropped_meanwhile = 0;
  const auto store = std::make_shared<InterruptedRemovalStore>(graph.another_store(), [&] {
    dropped_meanwhile = must(clean_up(*graph, {.keep = 1})).commits;
  });
  must(clean_up(*must(Graph::open(store, graph.options())), {.keep = 5}));
  EXPECT_EQ(dropped_meanwhile, 4U);
}

TEST(Purge, ACleanupReportsWhatItLeavesUndone) {
  const TestGraph graph(people_schema(false));
  std::string lines;
  for (int person = 0; person < 300; ++person) {
    lines += fmt::format(R"({{"type": "Person", "data": {{"name": "{}"}}}})", person) + '\n';
  }
  StringSource input(lines);
  must(load(*graph, input, {.mode = LoadMode::kMerge}, {}));
  must(put_person(*graph, "ann", kLeak));
  must(optimize_all(*graph, {"main"}, {}));
  must(put_person(*graph, "ann", "changed"));
  const auto clean_without_room_for = [&](const std::string& prefix) {
    const auto store = std::make_shared<PartlyFullStore>(graph.another_store(), prefix);
    return must(clean_up(*must(Graph::open(store, graph.options())), {.keep = 1}));
  };

  EXPECT_EQ(clean_without_room_for("segments/").postponed_rewrite, "no room");
  EXPECT_TRUE(all_stored_bytes(graph->objects()).contains(kLeak));

  const CleanupReport report = clean_without_room_for("indexes/");
  EXPECT_EQ(report.postponed_rewrite, "");
  EXPECT_TRUE(report.index_failure.has_value());
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

TEST(Purge, AnEmptyViewWithItsLabelReplacesNoLaterOne) {
  const TestGraph graph(people_schema(false));
  const auto later = std::make_shared<View>(View::empty(graph->context().segments, 0));
  later->slot = 3;
  ViewCell cell;
  cell.offer(later);
  EXPECT_EQ(cell.offer(std::make_shared<View>(View::empty(graph->context().segments, 1))), later);
}

TEST(Purge, ItsFenceIsReadFromTheArchiveThoughTheLogStillHasIt) {
  const TestGraph graph(people_schema(false));
  StringSource rows(R"({"type":"Person","data":{"name":"ann"}})");
  must(load(*graph, rows, {.tuning = {}}, {}));
  must(purge(*graph, {"Person", {"ann"}}));

  const auto cold = graph.another_handle();
  LogStore& logs = *cold->context().logs;
  const Slot fence = must(logs.retention().renew())->rewrite.archive_of(kMainBranch)->last;
  LeasedLog log = logs.open_log(kMainBranch);
  const uint64_t archived = must(log.read(fence, fence)).front().hash();
  ASSERT_NE(must(log.unchecked().read(fence, fence)).front().hash(), archived);
  const Record first = must(log.read_after(fence - 1)).front();
  EXPECT_TRUE(first.slot() > fence || first.hash() == archived);
}

}  // namespace
}  // namespace omnigraph::testing
