#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "admin/cleanup/cleanup.h"
#include "history/feed/changes.h"
#include "history/merge/merge.h"
#include "storage/forwarding_store.h"
#include "support/test_graph.h"
#include "table/segment_stack.h"
#include "write/draft_writer.h"

namespace omnigraph::testing {
namespace {

// Lets something happen just before the first read of a segment.
class StallingStore final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override {
    if (meanwhile && !requests.empty() && requests[0].key.starts_with("segments/")) {
      std::exchange(meanwhile, nullptr)();
    }
    return inner().read_many(requests);
  }

  std::function<void()> meanwhile;
};

class OutlastedCleanup : public ::testing::Test {
 protected:
  OutlastedCleanup() {
    rewrite_notes("main", 'a');
    must(graph_->create_branch("side", *must(graph_->head("main")), std::nullopt));
    rewrite_notes("side", 'b');
    last_ = rewrite_notes("side", 'c');
    rewrite_notes("main", 'c');
    reader_ = must(Graph::open(store_, graph_.options()));
  }

  // Leaves the branch with none of the segments that it had.
  Ulid rewrite_notes(const std::string& branch, char letter) {
    const auto outcome = graph_->write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
      const Entity note{.values = {Value("only"), Value(std::string(1, letter))}};
      OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], note));
      return Json();
    });
    must(graph_->optimize(branch));
    return must(outcome).commit->id;
  }

  void drop_side_during_the_next_read() {
    store_->meanwhile = [this] {
      must(graph_->delete_branch("side"));
      rewrite_notes("main", 'd');
      rewrite_notes("main", 'e');
      must(clean_up(*graph_, {.keep = 1}));
    };
  }

  Status diff_side() {
    const BranchStatePtr side = OG_TRY(reader_->head("side"));
    const auto diff = OG_TRY(Diff::since_merge_base(*reader_, *side, *must(reader_->head("main"))));
    OG_TRY(diff->page({}, std::nullopt));
    return {};
  }

  TestGraph graph_{"node Note { name: String @key text: String }"};
  std::shared_ptr<StallingStore> store_ = std::make_shared<StallingStore>(graph_.another_store());
  std::shared_ptr<Graph> reader_;
  Ulid last_;
};

TEST_F(OutlastedCleanup, ABranchDiffIsHistoryDropped) {
  drop_side_during_the_next_read();
  EXPECT_EQ(must_fail(diff_side()).reason(), Reason::kHistoryDropped);
}

TEST_F(OutlastedCleanup, ACommitsChangesAreHistoryDropped) {
  const auto diff = must(Diff::of_commit(*reader_, must(reader_->commit(last_))));
  drop_side_during_the_next_read();
  EXPECT_EQ(must_fail(diff->page({}, std::nullopt)).reason(), Reason::kHistoryDropped);
}

// The cleanup also rewrites history, which makes a merge start again.
TEST_F(OutlastedCleanup, AMergeFindsThatItsSourceHasGone) {
  drop_side_during_the_next_read();
  EXPECT_EQ(must_fail(merge_branch(*reader_, "side", std::nullopt, {}, {})).reason(),
            Reason::kNotFound);
}

TEST_F(OutlastedCleanup, ARevertIsHistoryDropped) {
  const Ulid commit = must(graph_->head("main"))->commit.id;
  drop_side_during_the_next_read();
  EXPECT_EQ(must_fail(revert_commit(*reader_, commit, {}, {})).reason(), Reason::kHistoryDropped);
}

TEST_F(OutlastedCleanup, ALostSegmentIsStillDamageThoughTheMergeBaseIsBelowTheFloor) {
  must(clean_up(*graph_, {.keep = 1}));
  reader_ = must(Graph::open(store_, graph_.options()));
  const Snapshot side = must(graph_->head("side"))->snapshot;
  const std::string key = side.table(side.schema().types[0]->id).segments().all()[0]->ref().key();
  must(graph_->objects().remove({&key, 1}));
  EXPECT_EQ(must_fail(diff_side()).reason(), Reason::kCorrupt);
  EXPECT_EQ(must_fail(merge_branch(*reader_, "side", std::nullopt, {}, {})).reason(),
            Reason::kCorrupt);
}

// The empty commit that starts a re-created branch stands for the commit that it was made from.
class RecreatedBranch : public OutlastedCleanup {
 protected:
  RecreatedBranch() {
    const BranchStatePtr from = must(graph_->head("side"));
    must(graph_->delete_branch("side"));
    must(graph_->create_branch("side", *from, std::nullopt));
    empty_commit_ = must(graph_->head("side"))->commit.id;
  }

  void branch_off_and_merge_back() {
    must(graph_->create_branch("late", *must(graph_->state_at(empty_commit_)), std::nullopt));
    rewrite_notes("side", 'x');
    rewrite_notes("late", 'x');
    must(merge_branch(*graph_, "late", std::nullopt, {}, {.branch = "side"}));
    must(clean_up(*graph_, {.keep = 1}));
  }

  Ulid empty_commit_;
};

TEST_F(RecreatedBranch, ABranchFromItsHeadMergesAfterACleanup) {
  must(clean_up(*graph_, {.keep = 1}));
  branch_off_and_merge_back();
}

TEST_F(RecreatedBranch, ABranchFromItsFirstCommitMergesAfterACleanup) {
  rewrite_notes("side", 'w');
  rewrite_notes("side", 'x');
  must(clean_up(*graph_, {.keep = 3}));
  rewrite_notes("side", 'y');
  branch_off_and_merge_back();
}

}  // namespace
}  // namespace omnigraph::testing
