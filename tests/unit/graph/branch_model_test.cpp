#include "unit/graph/branch_model.h"

#include <cstdlib>
#include <memory>
#include <random>
#include <string_view>

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "admin/purge/purge.h"
#include "api/changes/change_json.h"
#include "branch/graph.h"
#include "history/feed/feed.h"
#include "history/merge/commit_graph.h"
#include "history/merge/fast_forward.h"
#include "history/merge/merge.h"
#include "lang/migration/conversion.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "text/json_parse.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"

namespace omnigraph::testing::branch_model {
namespace {

// How often each kind of event came up, so that the test can tell that it covers them.
using Tally = std::map<std::string, int>;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

std::string cell_name(const std::string& property) { return property == "alias" ? "a" : property; }

Cells cells_of_image(const Json& image) {
  Cells cells;
  for (const auto& [name, value] : *image["properties"].as_object()) {
    if (value.is_null()) continue;
    const std::string text = value.as_string() != nullptr ? *value.as_string() : value.text();
    cells[cell_name(name)] = text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
  }
  if (const Json* ends = image.find("endpoints")) {
    cells["ends"] = *(*ends)["from"].as_string() + *(*ends)["to"].as_string();
  }
  return cells;
}

Features features_of(const Schema& schema) {
  const EntityType& type = *schema.find_node("P");
  Features features;
  if (type.index_of("alias")) features.insert("renamed");
  const auto type_of = [&](std::string_view table, std::string_view name) {
    const EntityType& owner = *schema.find_table(table);
    return owner.properties[*owner.index_of(name)].type;
  };
  if (!type_of("P", "b").nullable) features.insert("required");
  if (type_of("P", "b").is(Scalar::kU64)) features.insert("wide");
  if (type_of("E", "a").is(Scalar::kString)) features.insert("text");
  if (type_of("K", "a").is_float()) features.insert("float");
  if (type_of("K", "s").is_enum()) features.insert("enum");
  if (!type.indexes.empty()) features.insert("indexed");
  if (type.uniques.empty()) features.insert("repeats");
  if (!schema.find_edge("K")->ranges.empty()) features.insert("ranged");
  if (schema.find_edge("E")->cardinality.maximum == 1) features.insert("single");
  for (const char* name : {"c", "d", "e"}) {
    if (type.index_of(name)) features.insert(name);
  }
  if (schema.find_node("Q") != nullptr) features.insert("Q");
  return features;
}

Value value_of_cell(const std::string& cell, const Type& type) {
  if (type.is(Scalar::kString)) return Value(cell);
  return *equal_value_of(Value(std::stoi(cell)), type);
}

Entity entity_at(const Snapshot& snapshot, const EntityType& type, Ordinal ordinal) {
  Row row = must(snapshot.table(type.id).row(ordinal));
  Entity entity{.id = std::move(row.id), .values = std::move(row.values)};
  if (type.is_edge()) {
    entity.source_id = must(snapshot.table(type.source).id_of(row.source));
    entity.target_id = must(snapshot.table(type.target).id_of(row.target));
  }
  return entity;
}

State state_of(const Snapshot& snapshot) {
  State state{features_of(snapshot.schema()), {}};
  for (const EntityTypePtr& type : snapshot.schema().types) {
    const Table& table = snapshot.table(type->id);
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      for (const Ordinal ordinal : must(table.row_group(index)).ordinals) {
        const Entity entity = entity_at(snapshot, *type, ordinal);
        const Json image =
            must(parse_json(image_json(must(RowImage::of(type, entity, snapshot.store()))).text()));
        require(state.rows.emplace(RowKey(type->name, entity.id), cells_of_image(image)).second,
                "two rows have one id");
      }
    }
  }
  return state;
}

Rows rows_of_type(const State& state, const std::string& type) {
  Rows rows = state.rows;
  std::erase_if(rows, [&](const auto& row) { return row.first.first != type; });
  return rows;
}

std::map<RowKey, Marks> live_marks_of_type(const State& state, const std::string& type) {
  std::map<RowKey, Marks> found;
  for (const auto& [key, marks] : state.marks) {
    if (key.first == type && !marks.live.empty()) found[key] = marks.live;
  }
  return found;
}

void require_equal(const State& actual, const State& expected, std::string_view where) {
  if (actual == expected) return;
  throw std::runtime_error(fmt::format("{}\n     got {} {}\nexpected {} {}", where, actual.features,
                                       actual.rows, expected.features, expected.rows));
}

class RandomHistory {
 public:
  RandomHistory(uint64_t seed, Tally& tally)
      : random_(seed),
        has_purges_(seed % 88 >= 80),
        tally_(tally),
        environment_(seeded_environment(seed)) {
    store_ = std::make_shared<MemoryStore>(environment_);
    handles_ = {must(Graph::create(store_, parse({}), options())), open()};
    heads_["main"] = model_.add(head("main")->commit.id, {}, {});
  }

  void run() {
    // Histories differ in what they are mostly made of; few rows make for many conflicts.
    const size_t merges = 2 + below(8);
    const size_t migrations = below(6);
    for (size_t writes = below(8); writes > 0; --writes) write("main");
    for (int step = 0; step < 40; ++step) {
      if (below(3) == 0) environment_->sleep(std::chrono::milliseconds(1));
      const std::string branch = any_branch();
      const size_t choice = below(13 + merges + migrations);
      if (choice < 6) {
        write(branch);
      } else if (choice < 8) {
        write_twice(any_branch(), branch);
      } else if (choice < 11) {
        create_or_delete(branch);
      } else if (choice < 12) {
        revert(branch);
      } else if (choice < 13) {
        note("optimize {}", branch);
        must(graph().optimize(branch));
      } else if (choice < 14) {
        criss_cross(any_branch(), branch);
      } else if (choice < 13 + merges) {
        merge(any_branch(), branch);
      } else {
        migrate(branch);
      }
      must(graph().finish_maintenance());
      if (has_purges_ && step % 12 == 11) purge_node();
    }
    const std::shared_ptr<Graph> fresh = open();
    for (const auto& [branch, commit] : heads_) {
      require_equal(state_of(must(fresh->head(branch))->snapshot), state(branch), "a fresh open");
      require_equal(state_of(head(branch)->snapshot), state(branch), "a warm handle");
    }
    replay_feed(any_branch());
  }

  std::string log;

 private:
  size_t below(size_t limit) { return random_() % limit; }
  std::string letter() { return {static_cast<char>('m' + below(5))}; }
  std::string any_branch() { return std::next(heads_.begin(), below(heads_.size()))->first; }
  Graph& graph() { return *handles_[below(handles_.size())]; }
  BranchStatePtr head(const std::string& branch) { return must(graph().head(branch)); }
  const State& state(const std::string& branch) { return model_.commits[heads_.at(branch)].state; }
  const CommitSet& ancestors(const std::string& branch) {
    return model_.commits[heads_.at(branch)].ancestors;
  }
  GraphOptions options() { return {environment_, FoldPolicy::kRandom}; }
  std::shared_ptr<Graph> open() { return must(Graph::open(store_->another_handle(), options())); }
  SchemaPtr parse(const Features& features) {
    return must(parse_schema(schema_text(features), "model.pg", *environment_));
  }
  template <typename... Args>
  void note(fmt::format_string<Args...> text, Args&&... args) {
    log += fmt::format(text, std::forward<Args>(args)...) + '\n';
  }

  template <typename T>
  void record(const BranchState& before, const OutcomeOf<T>& outcome, State expected,
              std::optional<size_t> merged = {}) {
    const std::string& branch = before.branch;
    const BranchStatePtr after = head(branch);
    const State actual = state_of(after->snapshot);
    require_equal(actual, expected, "after the write");
    if (!outcome.commit) {
      require(after->commit.id == before.commit.id, "the head moved without a commit");
      return;
    }
    const Version version = before.commit.version + 1;
    require(after->commit.version == version, "the manifest version did not grow by one");
    for (const EntityTypePtr& type : after->snapshot.schema().types) {
      const EntityType* old = before.snapshot.schema().find(type->id);
      const Version now = after->snapshot.table(type->id).version();
      if (old == nullptr ||
          rows_of_type(expected, type->name) != rows_of_type(state(branch), type->name)) {
        require(now == version, "a changed table kept its version: " + type->name);
      } else if (merged && *old == *type &&
                 live_marks_of_type(expected, type->name) ==
                     live_marks_of_type(state(branch), type->name)) {
        require(now == before.snapshot.table(type->id).version(),
                "a merge moved the version of an unchanged table: " + type->name);
      }
    }
    History::Commits parents = {heads_[branch]};
    if (merged) parents.push_back(*merged);
    heads_[branch] = model_.add(outcome.commit->id, expected, parents);
    note("  = commit {}", heads_[branch]);
  }

  Status write_row(DraftWriter& writer, bool is_dependent, State& expected) {
    static const std::vector<std::string> kTypes = {"P", "P", "P", "E", "E", "K", "Q"};
    const std::string& name = kTypes[below(kTypes.size())];
    const EntityType* type = writer.snapshot().schema().find_table(name);
    if (type == nullptr) return {};
    Entity entity{.id = letter()};
    if (type->is_edge()) {
      entity.source_id = letter();
      entity.target_id = letter();
    }
    if (name == "K") entity.id = derive_id(*type, {}, entity.source_id, entity.target_id);
    const RowKey key(name, entity.id);
    const size_t commit = model_.commits.size();

    if (below(4) == 0) {
      note("  delete {}", key);
      if (expected.rows.erase(key) > 0) {
        is_dependent ? expected.marks[key].take(commit) : expected.marks[key].delete_blindly();
      }
      std::erase_if(expected.rows, [&](const auto& row) {
        const bool goes_too = name == "P" && row.second.contains("ends") &&
                              row.second.at("ends").contains(key.second);
        if (!goes_too) return false;
        expected.marks[row.first].delete_blindly();
        expected.marks[key].cascades.insert(commit);
        return true;
      });
      const auto ordinal = OG_TRY(writer.snapshot().table(type->id).find(entity.id));
      const Dependence dependence = is_dependent ? kOnWholeRow : Dependence();
      if (ordinal) OG_TRY(writer.erase_all(*type, {&*ordinal, 1}, dependence));
      return {};
    }
    if (type->is_edge() && (!expected.rows.contains({"P", entity.source_id}) ||
                            !expected.rows.contains({"P", entity.target_id}))) {
      return {};
    }
    const bool existed = expected.rows.contains(key);
    Cells& cells = expected.rows[key];
    const Cells before = cells;
    if (type->is_edge()) cells["ends"] = entity.source_id + entity.target_id;
    for (const Property& property : type->properties) {
      const std::string cell = cell_name(property.name);
      if (cell == "k") {
        cells[cell] = entity.id;
        entity.values.emplace_back(entity.id);
        continue;
      }
      if (below(3) == 0) cells[cell] = std::to_string(below(3));
      if (below(8) == 0) cells.erase(cell);
      if (cell == "e") cells.emplace(cell, kDefaultOfE);
      entity.values.push_back(cells.contains(cell) ? value_of_cell(cells[cell], property.type)
                                                   : Value());
    }
    note("  put {} {}", key, cells);
    overwrite_changed_cells(before, cells, expected.marks[key]);
    std::vector<PropertyId> dependence;
    if (is_dependent && below(4) == 0) {
      dependence.push_back(kWholeRow);
      expected.marks[key].depend(commit, kEveryCell);
      for (const Property& property : type->properties) {
        const std::string cell = cell_name(property.name);
        if (existed && only_cell(before, cell) != only_cell(cells, cell)) {
          expected.marks[key].depend(commit, cell);
        }
      }
    } else if (is_dependent) {
      for (const Property& property : type->properties) {
        if (property.name == "k" || below(2) == 0) continue;
        note("    depending on {}", property.name);
        dependence.push_back(property.id);
        expected.marks[key].depend(commit, cell_name(property.name));
      }
    }
    OG_TRY(writer.put(*type, std::move(entity), {}, dependence));
    return {};
  }

  void write(const std::string& branch) {
    const uint64_t seed = random_();
    write(branch, seed, below(3) == 0);
  }

  // Both branches make the same choices, so their rows often end up equal.
  void write_twice(const std::string& left, const std::string& right) {
    if (below(2) == 0) merge(right, left);
    const uint64_t seed = random_();
    write(left, seed, below(2) == 0);
    write(right, seed, below(2) == 0);
    if (below(2) == 0) merge(left, right);
  }

  void write(const std::string& branch, uint64_t seed, bool is_dependent) {
    note("write {}{}", branch, is_dependent ? ", dependently" : "");
    const uint64_t next_seed = random_();
    const BranchStatePtr before = head(branch);
    State expected;
    const auto outcome = graph().write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
      // A handle that is behind prepares twice, first on an older state.
      expected = state_of(draft.base.snapshot);
      expected.marks = state(branch).marks;
      random_.seed(seed);
      DraftWriter writer(draft);
      for (size_t rows = 1 + below(3); rows > 0; --rows) {
        OG_TRY(write_row(writer, is_dependent, expected));
      }
      OG_TRY(writer.validate());
      return Json();
    });
    random_.seed(next_seed);
    require(outcome.has_value() == is_valid(expected), "a write's verdict differs");
    if (outcome) record(*before, *outcome, expected);
  }

  void create_or_delete(const std::string& from) {
    const std::string name = "b" + std::to_string(below(4));
    if (heads_.contains(name)) {
      if (below(2) == 0) return;
      note("delete {}", name);
      must(graph().delete_branch(name));
      heads_.erase(name);
      return;
    }
    const bool is_from_past = below(3) == 0;
    const size_t commit = is_from_past ? below(model_.commits.size()) : heads_[from];
    note("create {} from commit {}", name, commit);
    const BranchStatePtr start =
        is_from_past ? must(graph().state_at(model_.commits[commit].id)) : head(from);
    must(graph().create_branch(name, *start, {}));
    if (head(name)->commit.id != start->commit.id) ++tally_["re-created"];
    heads_[name] = commit;
  }

  void migrate(const std::string& branch) {
    static const std::vector<std::string> kFeatures = {
        "renamed", "required", "c",     "c",    "d",       "e",       "e",      "Q",     "text",
        "text",    "wide",     "float", "enum", "indexed", "repeats", "ranged", "single"};
    const std::string& feature = kFeatures[below(kFeatures.size())];
    Features features = state(branch).features;
    if (features.contains(feature)) {
      // Only a revert undoes these. A migration would rename or convert once more.
      if (feature == "renamed" || feature == "text") return;
      features.erase(feature);
    } else {
      // The model goes by name, so it cannot tell a name that is added again from the first.
      const bool is_name = feature.size() == 1 || feature == "renamed";
      for (const size_t commit : ancestors(branch)) {
        if (is_name && model_.commits[commit].state.features.contains(feature)) return;
      }
      features.insert(feature);
    }
    note("migrate {} to {}", branch, features);
    const State expected = project(state(branch), features);
    const BranchStatePtr before = head(branch);
    const auto outcome =
        apply_schema(graph(), *parse(features), {.branch = branch}, DataLoss::kAllow);
    if (!is_valid(expected)) {
      require(must_fail(outcome).reason() == Reason::kConstraintViolation, "wrong refusal");
      ++tally_["migration refused"];
      return;
    }
    ++tally_["migrated"];
    record(*before, must(outcome), expected);
  }

  // Every commit is then as if the node and its edges, or its values of `u`, had never been there.
  void purge_node() {
    const std::string id = letter();
    const bool keeps_row = below(3) == 0;
    note("purge {}{}", id, keeps_row ? ".u" : "");
    const PurgeReport report = must(
        purge(graph(), {"P", {id}, keeps_row ? std::optional<std::string>("u") : std::nullopt}));
    if (report.rows > 0) ++tally_[keeps_row ? "purged a value" : "purged a row"];

    const RowKey node("P", id);
    std::set<RowKey> gone{node};  // with the marks of their deletions
    for (History::Commit& commit : model_.commits) {
      State& changed = commit.state;
      if (keeps_row && changed.rows.contains(node)) changed.rows[node].erase("u");
      std::erase_if(changed.rows, [&](const auto& row) {
        const auto& [key, cells] = row;
        const bool is_its_edge = cells.contains("ends") && cells.at("ends").contains(id);
        if (keeps_row || (key != node && !is_its_edge)) return false;
        gone.insert(key);
        changed.marks[key].live.clear();
        return true;
      });
    }
    // An edge that was also pointed elsewhere keeps them.
    for (const History::Commit& commit : model_.commits) {
      std::erase_if(gone, [&](const RowKey& key) { return commit.state.rows.contains(key); });
    }
    for (History::Commit& commit : model_.commits) {
      for (const RowKey& key : keeps_row ? std::set<RowKey>() : gone) {
        commit.state.marks[key] = {commit.state.marks[key].live};
      }
      require_equal(state_of(must(graph().state_at(commit.id))->snapshot), commit.state, "purged");
    }
  }

  MergeOptions random_merge_options() {
    MergeOptions options{.rules = {.per_property = below(2) == 0}, .allow_data_loss = true};
    if (below(2) == 0) options.rules.prefer = below(2) == 0 ? Side::kSource : Side::kTarget;
    note("  per property {}, prefer {}", options.rules.per_property,
         !options.rules.prefer                   ? "none"
         : options.rules.prefer == Side::kSource ? "source"
                                                 : "target");
    options.report_conflicts = with_conflicts;
    return options;
  }

  void check_conflicts(const Result<MergeOutcome>& outcome, const Merged& expected) {
    const Error error = must_fail(outcome);
    require(error.reason() == Reason::kMergeConflict, error.message());
    std::set<RowKey> clashes;
    require(error.details()["merge_conflicts"].as_array() != nullptr, error.message());
    for (const Json& conflict : *error.details()["merge_conflicts"].as_array()) {
      const std::string& kind = *conflict["kind"].as_string();
      ++tally_[kind];
      if (kind.starts_with("d")) {
        clashes.emplace(*conflict["type_name"].as_string(), *conflict["entity_id"].as_string());
      }
    }
    require(error.details()["merge_conflict_count"].as_uint() ==
                error.details()["merge_conflicts"].as_array()->size(),
            "the count of conflicts is wrong");
    require(clashes == expected.clashes,
            fmt::format("expected conflicts in {}; {}", expected.clashes, error.message()));
  }

  void check_bases(const BranchState& source, const BranchState& target,
                   const History::Commits& expected) {
    CommitGraph commits(graph());
    const auto found =
        must(commits.merge_bases(*must(commits.add(source)), *must(commits.add(target))));
    require(std::ranges::equal(
                found, expected, {}, [](const auto* node) { return node->ancestry.head(); },
                [&](size_t commit) { return model_.commits[commit].id; }),
            "the merge bases differ");
  }

  // Notes when rows of these states were converted or filled in.
  void tally_migrations(std::string_view how, std::initializer_list<const State*> sides,
                        const Merged& merged) {
    for (const auto& [feature, type] :
         {std::pair("text", "E"), {"float", "K"}, {"wide", "P"}, {"e", "P"}}) {
      for (const State* side : sides) {
        if (side->features.contains(feature) != merged.state.features.contains(feature) &&
            !rows_of_type(*side, type).empty()) {
          ++tally_[fmt::format("{} across a migration", how)];
        }
      }
    }
  }

  void merge(const std::string& source, const std::string& target) {
    if (source == target) return;
    const History::Commits bases = model_.bases(heads_[source], {heads_[target]});
    note("merge {} into {}, bases {}", source, target, bases);
    const BranchStatePtr before = head(target);
    check_bases(*head(source), *before, bases);
    const MergeOptions options = random_merge_options();
    Merged expected = model_.merge(bases, state(source), state(target),
                                   {ancestors(source), ancestors(target)}, options.rules);
    for (const std::string& event : expected.events) ++tally_[event];
    // A target that has written nothing takes over the source's tables, with every mark in them.
    const BranchStatePtr base = must(graph().state_at(model_.commits[bases[0]].id));
    if (bases[0] == heads_[target] ||
        (bases.size() == 1 && hold_same_tables(base->snapshot, before->snapshot))) {
      expected.state.marks = state(source).marks;
    }
    const auto outcome = merge_branch(graph(), source, {}, options, {.branch = target});
    if (bases.size() > 1) ++tally_["criss-cross"];
    if (!expected.succeeds()) return check_conflicts(outcome, expected);

    const std::string kind = bases[0] == heads_[source]   ? "already_up_to_date"
                             : bases[0] == heads_[target] ? "fast_forward"
                                                          : "merged";
    ++tally_[kind];
    if (kind == "merged") tally_migrations("merged", {&state(source), &state(target)}, expected);
    if (outcome && outcome->commit && expected.state == state(target)) ++tally_["no net change"];
    if (head(source)->commit.version < before->commit.version) ++tally_["older source"];
    require(must(outcome).result.to_json()["outcome"] == Json(kind), "expected " + kind);
    require(outcome->commit.has_value() == (kind != "already_up_to_date"), "a commit or none");
    record(*before, *outcome, expected.state, heads_[source]);
  }

  void criss_cross(const std::string& left, const std::string& right) {
    write(left);
    write(right);
    note("create earlier from {}", right);
    must(graph().create_branch("earlier", *head(right), {}));
    heads_["earlier"] = heads_[right];
    merge(left, right);
    merge("earlier", left);
    must(graph().delete_branch("earlier"));
    heads_.erase("earlier");
    write(left);
    if (below(2) == 0) merge(left, right);
  }

  void revert(const std::string& branch) {
    const size_t commit = *std::next(ancestors(branch).begin(), below(ancestors(branch).size()));
    const std::optional<size_t> parent = model_.commits[commit].parent;
    if (!parent) return;
    note("revert commit {} on {}", commit, branch);
    const BranchStatePtr before = head(branch);
    const MergeOptions options = random_merge_options();
    const Merged expected =
        model_.merge({commit}, model_.commits[*parent].state, state(branch),
                     {model_.commits[commit].ancestors, ancestors(branch)}, options.rules);
    const auto outcome =
        revert_commit(graph(), model_.commits[commit].id, options, {.branch = branch});
    if (!expected.succeeds()) return check_conflicts(outcome, expected);
    ++tally_["reverted"];
    tally_migrations("reverted", {&state(branch)}, expected);
    State after = expected.state;
    for (const auto& [key, cells] : state(branch).rows) {
      if (!cells.contains("ends")) continue;
      for (const char end : cells.at("ends")) {
        const RowKey node("P", std::string(1, end));
        if (!after.rows.contains(node)) after.marks[node].cascades.insert(model_.commits.size());
      }
    }
    record(*before, must(outcome), after);
  }

  void replay_block(const Json& block, State& replica) {
    if (const Json* source = block.find("schema_source")) {
      const SchemaPtr schema = must(parse_schema(*source->as_string(), "feed.pg", *environment_));
      // The feed itself must bring the values that a migration fills in.
      replica.features = features_of(*schema);
      std::erase_if(replica.rows,
                    [&](const auto& row) { return !has_type(replica.features, row.first.first); });
      for (auto& [key, cells] : replica.rows) cells = without_dropped(cells, replica.features);
    }
    for (const Json& change : *block["changes"].as_array()) {
      const RowKey key(*change["type"]["name"].as_string(), *change["id"].as_string());
      const auto image = [&](std::string_view side) {
        if (change[side].is_null()) return RowValue();
        return RowValue{without_dropped(cells_of_image(change[side]), replica.features)};
      };
      const RowValue known = replica.rows.contains(key) ? RowValue{replica.rows[key]} : RowValue();
      // In a converted edge, equal cells stand for values of two types.
      const auto a_of = [&](std::string_view side) {
        return change[side]["properties"]["a"].text();
      };
      const bool is_converted = change["kind"] == Json("edge") && a_of("before") != a_of("after");
      const bool differs = is_converted || !image("before").same(image("after"));
      require(image("before").same(known) && differs,
              "the feed has a wrong change: " + change.text());
      replica.rows.erase(key);
      if (const auto after = image("after").cells) replica.rows[key] = *after;
    }
  }

  void replay_feed(const std::string& branch) {
    note("replay {}", branch);
    const PageRequest request{.max_changes = 1 + below(6)};
    State replica;
    FeedPage page{.next = must(start_feed(graph(), branch, "beginning"))};
    while (!page.caught_up) {
      const Cursor cursor =
          must(Cursor::decode(page.next.encode(request.filter), page.next.purpose, request.filter));
      page = must(poll_feed(graph(), branch, cursor, request));
      for (const ChangeBlock& block : page.blocks) {
        replay_block(must(parse_json(change_block_json(block, Encoding::kDefault).text())),
                     replica);
      }
    }
    require_equal(replica, state(branch), "the feed's replay");
  }

  std::mt19937_64 random_;
  bool has_purges_;
  Tally& tally_;
  std::shared_ptr<Environment> environment_;
  std::shared_ptr<MemoryStore> store_;
  std::vector<std::shared_ptr<Graph>> handles_;
  History model_;
  std::map<std::string, size_t> heads_;
};

// OMNIGRAPH_TEST_SEED is the first seed.
TEST(BranchModel, RandomHistoriesAgreeWithANaiveModel) {
  const char* scale = std::getenv("OMNIGRAPH_TEST_SCALE");
  const char* first_seed = std::getenv("OMNIGRAPH_TEST_SEED");
  const uint64_t histories = scale != nullptr && std::string_view(scale) == "full" ? 10'000 : 88;
  const uint64_t first = first_seed != nullptr ? std::stoull(first_seed) : 0;
  Tally tally;
  for (uint64_t seed = first; seed < first + histories; ++seed) {
    RandomHistory history(seed, tally);
    try {
      history.run();
    } catch (const std::runtime_error& error) {
      FAIL() << history.log << "seed " << seed << ": " << error.what();
    }
  }
  RecordProperty("events", fmt::format("{}", tally));
  for (const char* event : {"already_up_to_date",
                            "fast_forward",
                            "merged",
                            "criss-cross",
                            "no net change",
                            "older source",
                            "re-created",
                            "migrated",
                            "reverted",
                            "divergent_insert",
                            "divergent_update",
                            "delete_vs_update",
                            "orphan_edge",
                            "unique_violation",
                            "equal claims",
                            "equal pops",
                            "equal blind writes",
                            "equal writes after a claim",
                            "edge brought back",
                            "purged a row",
                            "purged a value",
                            "migration refused",
                            "value_constraint_violation",
                            "merged across a migration",
                            "reverted across a migration"}) {
    EXPECT_GT(tally[event], 0) << "no history had the event " << event;
  }
}

}  // namespace
}  // namespace omnigraph::testing::branch_model
