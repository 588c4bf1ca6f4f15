#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "admin/cleanup/cleanup.h"
#include "admin/purge/purge.h"
#include "admin/reachable.h"
#include "admin/repair/verify.h"
#include "base/io.h"
#include "branch/context.h"
#include "history/merge/merge.h"
#include "transfer/load.h"
#include "unit/graph/people_graph.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"

namespace omnigraph::testing {
namespace {

void add_texts(const PeopleState& state, std::set<std::string>& texts) {
  for (const auto& [row, cells] : state.rows) {
    for (const auto& [property, text] : cells) texts.insert(text);
  }
}

// Every way of writing, on several branches, between purges and cleanups. Each of those is compared
// with the states that could be read before it.
class PurgedHistory {
 public:
  explicit PurgedHistory(uint64_t seed)
      : random_(seed),
        graph_(people_schema(true), seed % 4 == 1 ? Backend::kDisk : Backend::kMemory,
               {.environment = seeded_environment(seed),
                .fold_policy = seed % 3 == 2 ? FoldPolicy::kAuto : FoldPolicy::kRandom,
                .small_write = {seed % 2 == 0 ? 1U : 8192U, kMiB}}),
        other_(graph_.another_handle()) {
    for (int count = 0; count < 5; ++count) names_.push_back(new_text());
  }

  void run() {
    for (int step = 0; step < 45 && !::testing::Test::HasFailure(); ++step) {
      const std::string branch = any_branch();
      const size_t choice = below(24);
      if (choice < 12) {
        write(branch, choice);
      } else if (choice < 14) {
        create_or_delete(branch);
      } else if (choice < 17) {
        const MergeOptions options{.rules = {.prefer = Side::kSource}, .allow_data_loss = true};
        note(merge_branch(graph(), any_branch(), {}, options, {.branch = branch}));
      } else if (choice < 18) {
        const SchemaPtr schema =
            must(parse_schema(people_schema(below(2) == 0), "people.pg", graph_.environment()));
        note(apply_schema(graph(), *schema, {.branch = branch}, DataLoss::kAllow));
      } else if (choice < 19) {
        const Ulid head = must(graph().head(branch))->commit.id;
        note(revert_commit(graph(), head, {.allow_data_loss = true}, {.branch = branch}));
      } else if (choice < 20) {
        must(graph().optimize(branch));
      } else if (choice < 22) {
        clean();
      } else {
        purge_one();
      }
      must(graph().finish_maintenance());
    }
    purge_one();
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  Graph& graph() { return below(2) == 0 ? *graph_ : *other_; }
  const std::string& any_name() { return names_[below(names_.size())]; }
  std::string any_branch() { return *std::next(branches_.begin(), below(branches_.size())); }
  std::string new_text() { return *texts_.insert(fmt::format("{:016x}", random_())).first; }

  // Conflicts and the like are no concern here.
  template <typename Outcome>
  void note(const Result<Outcome>& outcome) {
    if (outcome && outcome->commit) commits_.push_back(outcome->commit->id);
    ASSERT_TRUE(outcome || outcome.error().reason() != Reason::kCorrupt)
        << outcome.error().message();
  }

  void write(const std::string& branch, size_t kind) {
    const Schema schema = must(graph().head(branch))->snapshot.schema();
    if (kind < 3) return erase(branch, *schema.types[kind]);
    std::string lines;
    const std::string from = any_name();
    const std::string to = any_name();
    for (const std::string& name : std::set{from, to}) {
      Json data = Json::object({{"name", name}, {"note", new_text()}});
      if (schema.types[0]->index_of("extra")) data.set("extra", new_text());
      lines += Json::object({{"type", "Person"}, {"data", data}}).text() + '\n';
    }
    for (const char* type : {"Knows", "Likes"}) {
      Json data = Json::object({{"note", new_text()}});
      // The same id for edges between other nodes, or one that is generated.
      if (type[0] == 'K' && below(2) == 0) data.set("id", fmt::format("k{}", below(2)));
      lines +=
          Json::object({{"edge", type}, {"from", from}, {"to", to}, {"data", data}}).text() + '\n';
    }
    StringSource input(lines);
    const LoadOptions options{.mode = kind == 3 ? LoadMode::kOverwrite : LoadMode::kMerge,
                              .tuning = {.inline_bytes = below(3) == 0 ? 0 : kMiB}};
    note(load(graph(), input, options, {.branch = branch}));
  }

  void erase(const std::string& branch, const EntityType& type) {
    const uint64_t pick = random_();
    note(graph().write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
      const Table& table = draft.base.snapshot.table(type.id);
      if (table.row_count() == 0) return Json();
      const RowGroup group = OG_TRY(table.row_group(pick % table.row_group_count()));
      if (group.ordinals.empty()) return Json();
      OG_TRY(DraftWriter(draft).erase(table.type(), group.ordinals[pick % group.ordinals.size()]));
      return Json();
    }));
  }

  void create_or_delete(const std::string& from) {
    const std::string name = fmt::format("b{}", below(3));
    if (branches_.erase(name) > 0) return must(graph().delete_branch(name));
    must(graph().create_branch(name, *must(graph().head(from)), {}));
    commits_.push_back(must(graph().head(name))->commit.id);
    branches_.insert(name);
  }

  // By commit or branch.
  std::map<std::string, PeopleState> readable(Graph& handle) {
    std::map<std::string, PeopleState> states;
    for (const Ulid commit : commits_) {
      const auto state = handle.state_at(commit);
      if (!state && state.error().reason() == Reason::kHistoryDropped) continue;
      states[commit.text()] = people_in(must(state)->snapshot);
    }
    for (const std::string& branch : branches_) {
      states[branch] = people_in(must(handle.head(branch))->snapshot);
    }
    return states;
  }

  // Returns the texts that those states show.
  std::set<std::string> expect_states(const std::map<std::string, PeopleState>& expected) {
    std::set<std::string> shown;
    // A dropped commit can be read for as long as a merge may need it, and no longer.
    const RetentionPtr retention = must(graph_->context().logs->retention().renew());
    const auto is_dropped = [&](const std::string& name) {
      return !branches_.contains(name) && !retention->keeps(position_of(Ulid::parse(name).value()));
    };
    for (const auto& handle : {other_, graph_.another_handle()}) {
      const auto states = readable(*handle);
      for (const auto& [name, state] : expected) {
        EXPECT_TRUE(states.contains(name) || is_dropped(name)) << name;
      }
      for (const auto& [name, state] : states) {
        EXPECT_EQ(state.rows, expected.at(name).rows) << name;
        EXPECT_TRUE(state.tables == expected.at(name).tables) << name;
        add_texts(state, shown);
      }
    }
    for (const auto& [object, problem] : must(verify_graph(*graph_)).problems) {
      ADD_FAILURE() << problem.message();
    }
    return shown;
  }

  void expect_only_stored(std::set<std::string> shown) {
    // The state that a branch was made from is kept for as long as its commits are replayed from
    // it.
    const auto survey = must(open_for_survey(*graph_));
    const RetentionPtr retention = must(survey->context().logs->retention().renew());
    const std::vector<KeptLog> logs = must(find_kept_logs(*survey, *retention));
    const Reachable reachable = must(find_reachable(*survey, *retention, logs));
    for (const CommitPosition anchor : reachable.anchors) {
      add_texts(people_in(must(make_anchor(*survey, anchor)).view.state->snapshot), shown);
    }
    // If the branch folded before its first commit, its log has that state in place of an anchor.
    for (const KeptLog& log : logs) {
      if (log.head->slot == 0 || retention->floors.contains(log.id())) continue;
      const ViewPtr first =
          must(survey->context().replayer.view_at({log.id(), 1, 0}, Need::kIfKept));
      add_texts(people_in(first->state->snapshot), shown);
    }
    const std::string stored = all_stored_bytes(graph_->objects());
    for (const std::string& text : texts_) {
      EXPECT_TRUE(shown.contains(text) || !stored.contains(text)) << text << " is still stored";
    }
  }

  void clean() {
    const auto before = readable(*other_);
    must(clean_up(*graph_, {.keep = 1 + below(4)}));
    expect_only_stored(expect_states(before));
  }

  void purge_one() {
    auto expected = readable(*other_);
    const std::string name = any_name();
    const bool keeps_rows = below(3) == 0;
    const bool is_edge = !keeps_rows && below(4) == 0;
    const std::string key = is_edge ? "Knows k0" : "Person " + name;
    for (auto& [commit, state] : expected) {
      if (keeps_rows && state.rows.contains(key)) state.rows[key].erase("note");
      std::erase_if(state.rows, [&](const auto& row) {
        const auto& [id, cells] = row;
        const bool touches =
            cells.contains("to") && (cells.at("from") == name || cells.at("to") == name);
        return !keeps_rows && (id == key || (touches && !is_edge));
      });
    }
    PurgeRequest request{is_edge ? "Knows" : "Person", {is_edge ? "k0" : name}};
    if (keeps_rows) request.property = "note";
    const RetentionPtr before = must(graph_->context().logs->retention().renew());
    must(purge(*graph_, request));
    const RetentionPtr after = must(graph_->context().logs->retention().renew());
    EXPECT_TRUE(after->floors == before->floors && after->gone == before->gone);
    // Its sweep may be the first to find that a dropped state is no longer needed.
    std::set<std::string> shown = expect_states(expected);
    for (const auto& [commit, state] : expected) add_texts(state, shown);
    expect_only_stored(std::move(shown));
    EXPECT_TRUE(keeps_rows || is_edge || !all_stored_bytes(graph_->objects()).contains(name));
  }

  std::mt19937_64 random_;
  TestGraph graph_;
  std::shared_ptr<Graph> other_;  // stays open throughout, as a server does
  std::set<std::string> texts_;
  std::vector<std::string> names_;
  std::set<std::string> branches_{"main"};
  std::vector<Ulid> commits_;
};

// OMNIGRAPH_TEST_SEED is the first seed.
TEST(Purge, RandomHistoriesLoseWhatIsPurgedOrUnreadableAndNothingElse) {
  const char* scale = std::getenv("OMNIGRAPH_TEST_SCALE");
  const char* first_seed = std::getenv("OMNIGRAPH_TEST_SEED");
  const uint64_t histories = scale != nullptr && std::string_view(scale) == "full" ? 2000 : 2;
  const uint64_t first = first_seed != nullptr ? std::stoull(first_seed) : 0;
  for (uint64_t seed = first; seed < first + histories && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(PurgedHistory(seed).run());
  }
}

// In this history a compaction falls due on one handle, and the other then sweeps its inputs.
TEST(Purge, AChoreThatWasDueBeforeItStartsFromTheHead) { EXPECT_NO_THROW(PurgedHistory(35).run()); }

}  // namespace
}  // namespace omnigraph::testing
