#include <gtest/gtest.h>

#include <optional>

#include "branch/proposals.h"
#include "support/test_graph.h"
#include "write/draft_writer.h"

namespace omnigraph::testing {
namespace {

TEST(ProposalRace, ARetryFindsTheProposalThatWasMadeAndDroppedWhileItRan) {
  const TestGraph graph("node Note { slug: String @key }");
  WriteOptions options{.proposal = Proposing()};
  options.idempotency = {"key"};
  const auto add_note = [](Draft& draft) -> Result<WriteResult> {
    const Entity note{.values = {Value(std::string("n"))}};
    OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], note));
    return WriteResult();
  };

  std::optional<Commit> first;
  const WriteOutcome retry = must(graph->write(options, [&](Draft& draft) {
    if (!first) {
      const std::shared_ptr<Graph> other = graph.another_handle();
      first = must(other->write(options, add_note)).commit;
      must(drop_proposal(*other, first.value(), {}));
    }
    return add_note(draft);
  }));
  EXPECT_TRUE(retry.replayed);
  EXPECT_EQ(retry.commit.value().id, first.value().id);
}

}  // namespace
}  // namespace omnigraph::testing
