// What write marks cost: they must not grow with a row's history, nor outlive their use.

#include "write/write_marks.h"

#include <memory>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "admin/cleanup/cleanup.h"
#include "branch/graph.h"
#include "history/merge/merge.h"
#include "lang/gq.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "write/mutation/mutation.h"

namespace omnigraph::testing {
namespace {

class MarkedRows : public ::testing::Test {
 protected:
  void write(const std::string& branch, std::string_view body) {
    const auto bind = [text = fmt::format("query q() {{ {} }}", body)](
                          const SchemaPtr& schema) -> Result<BoundMutation> {
      return BoundMutation{std::make_shared<PreparedQuery>(OG_TRY(compile_query(text, schema)))};
    };
    must(graph_->write({.branch = branch}, prepare_mutation({.bind = bind})));
  }
  void fork(const std::string& name) {
    must(graph_->create_branch(name, *must(graph_->head("main")), {}));
  }
  void pop(const std::string& branch) {
    write(branch, "delete Job where n = 0 order { k } limit 1");
  }
  void add_jobs(int count) {
    for (int job = 0; job < count; ++job) {
      write("main", fmt::format(R"(insert Job {{ k: "{}", n: 0 }})", job));
    }
  }
  uint64_t detached_count() {
    return must(graph_->head("main"))->snapshot.table(kDetachedMarksTable).row_count();
  }
  WriteMarks marks_of_first_job() {
    const Snapshot snapshot = must(graph_->head("main"))->snapshot;
    const Table& jobs = snapshot.table(snapshot.schema().find_node("Job")->id);
    return must(decode_marks(must(jobs.row(*must(jobs.find("0")))).marks));
  }

  std::shared_ptr<Environment> environment_ = seeded_environment(1);
  std::shared_ptr<Graph> graph_ = must(Graph::create(
      std::make_shared<MemoryStore>(environment_),
      must(parse_schema("node Job { k: String @key n: I64 }", "marks.pg", *environment_)),
      {environment_}));
};

TEST_F(MarkedRows, BlindWritesStoreNothing) {
  add_jobs(2);
  write("main", R"(update Job set { n: 1 } where k = "0" delete Job where n = 0)");
  EXPECT_TRUE(marks_of_first_job().empty());
  EXPECT_EQ(detached_count(), 0U);
}

TEST_F(MarkedRows, ABranchWithMarksIsInFormatTwo) {
  add_jobs(1);
  fork("work");
  write("work", R"(update Job set { n: n + 1 } where k = "0")");
  EXPECT_EQ(must(graph_->head("work"))->snapshot.format(), 2U);
  EXPECT_EQ(must(graph_->head("main"))->snapshot.format(), 1U);
  must(merge_branch(*graph_, "work", {}, {}, {}));
  EXPECT_EQ(must(graph_->head("main"))->snapshot.format(), 2U);
}

TEST_F(MarkedRows, ACounterKeepsOneMarkHoweverManyBranchesRaisedIt) {
  add_jobs(1);
  for (int round = 0; round < 20; ++round) {
    const std::string branch = fmt::format("agent-{}", round);
    fork(branch);
    write(branch, R"(update Job set { n: n + 1 } where k = "0")");
    write("main", R"(insert Job { k: "other", n: 1 })");
    must(merge_branch(*graph_, branch, {}, {}, {}));
    ASSERT_EQ(marks_of_first_job().size(), 1U);
  }
}

TEST_F(MarkedRows, CleanupErasesOnlyTheMarksThatNoMergeNeeds) {
  add_jobs(6);
  for (int job = 0; job < 4; ++job) pop("main");
  fork("work");
  pop("main");
  write("main", R"(insert Job { k: "later", n: 1 })");
  write("work", R"(delete Job where k = "4")");
  ASSERT_EQ(detached_count(), 5U);

  must(clean_up(*graph_, {.keep = 1}));
  EXPECT_EQ(detached_count(), 1U);
  EXPECT_EQ(must_fail(merge_branch(*graph_, "work", {}, {}, {})).reason(), Reason::kMergeConflict);

  must(graph_->delete_branch("work"));
  must(clean_up(*graph_, {.keep = 1}));
  EXPECT_EQ(detached_count(), 0U);
}

// Merges that cross leave two merge bases. Both stay readable, and one of them lacks the pop.
TEST_F(MarkedRows, CleanupKeepsTheMarksThatABranchFromAMergeBaseNeeds) {
  add_jobs(3);
  fork("work");
  write("work", R"(insert Job { k: "own", n: 1 })");
  const Ulid base = must(graph_->head("work"))->commit.id;
  pop("main");
  fork("copy");
  must(merge_branch(*graph_, "work", {}, {}, {}));
  must(merge_branch(*graph_, "copy", {}, {}, {.branch = "work"}));
  must(graph_->delete_branch("copy"));
  write("work", R"(insert Job { k: "more", n: 1 })");
  write("main", R"(insert Job { k: "later", n: 1 })");
  must(clean_up(*graph_, {.keep = 1}));

  must(graph_->create_branch("late", *must(graph_->state_at(base)), {}));
  write("late", R"(delete Job where k = "0")");
  EXPECT_EQ(must_fail(merge_branch(*graph_, "late", {}, {}, {})).reason(), Reason::kMergeConflict);
}

TEST_F(MarkedRows, CleanupGivesBackTheOrdinalsOfErasedMarks) {
  const auto ordinals_used = [&] {
    return must(graph_->head("main"))->snapshot.table(kDetachedMarksTable).ordinal_limit();
  };
  add_jobs(4);
  pop("main");
  fork("work");
  pop("main");
  write("work", R"(delete Job where k = "1")");
  must(graph_->reserve_ordinals("main", {{kDetachedMarksTable, kNoOrdinal - 1 - ordinals_used()}}));

  must(clean_up(*graph_, {.keep = 1}));
  EXPECT_LT(ordinals_used(), 10U);
  pop("main");
  EXPECT_EQ(must_fail(merge_branch(*graph_, "work", {}, {}, {})).reason(), Reason::kMergeConflict);
  must(graph_->optimize("main"));
  EXPECT_EQ(detached_count(), 2U);
}

TEST(WriteMarkCodec, ReadsWhatItWroteAndRefusesTheRest) {
  const MarkOrigin commit{{BranchId{3}, 300, 1}};
  const WriteMarks marks = {
      {commit, PropertyId{7}}, {commit, PropertyId{9}}, {commit, kWholeRow, true}};
  const std::string stored = encode_marks(marks);
  EXPECT_EQ(stored, std::string_view("\0\3\xac\2\1\2\7\11\1\3\xac\2\1\1\0", 15));
  EXPECT_EQ(must(decode_marks(stored)), marks);
  EXPECT_EQ(must_fail(decode_marks(stored.substr(0, 14))).reason(), Reason::kCorrupt);

  const WriteMarks hashed = {{{commit.commit, MarkOrigin::Kind::kStreamLine, 5}, PropertyId{7}},
                             {MarkOrigin::provisional({1, 2}), kWholeRow, true}};
  EXPECT_EQ(must(decode_marks(encode_marks(hashed))), hashed);
}

}  // namespace
}  // namespace omnigraph::testing
