#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <tuple>
#include <vector>

#include "branch/proposals.h"
#include "storage/forwarding_store.h"
#include "support/test_graph.h"
#include "write/draft_writer.h"

namespace omnigraph::testing {
namespace {

Result<WriteResult> add_the_note(Draft& draft) {
  const Entity note{.values = {Value(std::string("n"))}};
  OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], note));
  return WriteResult();
}

TEST(ProposalRace, ARetryFindsTheProposalThatWasMadeAndDroppedWhileItRan) {
  const TestGraph graph("node Note { slug: String @key }");
  WriteOptions options{.proposal = Proposing()};
  options.idempotency = {"key"};
  std::optional<Commit> first;
  const WriteOutcome retry = must(graph->write(options, [&](Draft& draft) {
    if (!first) {
      const std::shared_ptr<Graph> other = graph.another_handle();
      first = must(other->write(options, add_the_note)).commit;
      must(drop_proposal(*other, first.value(), {}));
      graph.environment().sleep(2 * options.timeout);
    }
    return add_the_note(draft);
  }));
  EXPECT_TRUE(retry.replayed);
  EXPECT_EQ(retry.commit.value().id, first.value().id);
}

// Fails one read, after letting `reads_left` of them through.
class OnceFailingStore final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override {
    if (reads_left-- != 0) return inner().read_many(requests);
    return {requests.size(), Result<std::string>(fail(Reason::kStorageUnavailable, "not now"))};
  }

  std::atomic<int> reads_left = -1;
};

TEST(ProposalRace, NoFailedReadLetsARetryMakeASecondProposal) {
  for (int reads = 0; reads < 4; ++reads) {
    const TestGraph graph("node Note { slug: String @key }");
    const auto store = std::make_shared<OnceFailingStore>(graph.another_store());
    const std::shared_ptr<Graph> server = must(Graph::open(store, graph.options()));
    WriteOptions options{.proposal = Proposing()};
    options.idempotency = {"key"};
    const Commit first = must(server->write(options, add_the_note)).commit.value();
    must(drop_proposal(*server, first, {}));

    store->reads_left = reads;
    std::ignore = server->write(options, add_the_note);
    store->reads_left = -1;
    EXPECT_EQ(must(server->write(options, add_the_note)).commit.value().id, first.id) << reads;
  }
}

}  // namespace
}  // namespace omnigraph::testing
