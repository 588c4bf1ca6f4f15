#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/merge/row_merge.h"

// Branches and merges done naively: every commit holds the whole graph and all its ancestors.
namespace omnigraph::testing::branch_model {

// The optional parts of the schema; see schema_text().
using Features = std::set<std::string>;
// Cells by name, an edge's "ends" among them. A null is left out.
using Cells = std::map<std::string, std::string>;
using RowKey = std::pair<std::string, std::string>;  // type and id
using Rows = std::map<RowKey, Cells>;

struct State {
  Features features;
  Rows rows;
  bool operator==(const State&) const = default;
};

inline std::string schema_text(const Features& features) {
  const auto with = [&](const char* feature, const char* text, const char* otherwise = "") {
    return features.contains(feature) ? text : otherwise;
  };
  return fmt::format(
      "node P {{ k: String @key {} b: {} u: I32? @unique {} {} }}\n"
      "edge E: P -> P @card(0..2) {{ a: I32? }}\n"
      "edge K: P -> P {{ a: I32? @key(@src, @dst) }}\n{}",
      with("renamed", "alias: I32? @rename_from(\"a\")", "a: I32?"),
      with("required", "I32", "I32?"), with("c", "c: I32?"), with("d", "d: I32?"),
      with("Q", "node Q { k: String @key a: I32? }"));
}

inline bool has_type(const Features& features, const std::string& type) {
  return type != "Q" || features.contains("Q");
}

inline Cells project(Cells cells, const Features& features) {
  for (const char* property : {"c", "d"}) {
    if (!features.contains(property)) cells.erase(property);
  }
  return cells;
}

inline State project(const State& state, const Features& features) {
  State projected{features, {}};
  for (const auto& [key, cells] : state.rows) {
    if (has_type(features, key.first)) projected.rows[key] = project(cells, features);
  }
  return projected;
}

// Node ids are one letter, and "ends" holds two.
inline bool is_valid(const State& state) {
  std::set<std::string> unique_values;
  std::map<char, int> degrees;
  for (const auto& [key, cells] : state.rows) {
    if (cells.contains("u") && !unique_values.insert(cells.at("u")).second) return false;
    if (key.first == "P" && state.features.contains("required") && !cells.contains("b"))
      return false;
    if (!cells.contains("ends")) continue;
    for (const char end : cells.at("ends")) {
      if (!state.rows.contains({"P", {end}})) return false;
    }
    if (key.first == "E" && ++degrees[cells.at("ends")[0]] > 2) return false;
  }
  return true;
}

struct RowValue {
  std::optional<Cells> cells;
  bool ambiguous = false;
  bool same(const RowValue& other) const {
    return !ambiguous && !other.ambiguous && cells == other.cells;
  }
};

inline RowValue value_in(const State& state, const RowKey& key, const Features& features) {
  const auto found = state.rows.find(key);
  return found == state.rows.end() ? RowValue() : RowValue{project(found->second, features)};
}

inline Features merge_features(const Features& base, const Features& source, Features target) {
  for (const std::string& feature : source) {
    if (!base.contains(feature)) target.insert(feature);
  }
  for (const std::string& feature : base) {
    if (!source.contains(feature)) target.erase(feature);
  }
  return target;
}

struct Merged {
  State state;
  std::set<RowKey> clashes;  // rows that the two sides changed in different ways
  bool succeeds() const { return clashes.empty() && is_valid(state); }
};

class History {
 public:
  using Commits = std::vector<size_t>;
  struct Commit {
    Ulid id;
    State state;
    std::optional<size_t> parent;
    std::set<size_t> ancestors;  // itself included
  };

  size_t add(Ulid id, State state, const Commits& parents) {
    Commit commit{id, std::move(state), {}, {commits.size()}};
    if (!parents.empty()) commit.parent = parents[0];
    commit.ancestors.merge(ancestors_of(parents));
    commits.push_back(std::move(commit));
    return commits.size() - 1;
  }

  Commits bases(size_t one, const Commits& others) const {
    Commits shared;
    std::ranges::set_intersection(commits[one].ancestors, ancestors_of(others),
                                  std::back_inserter(shared));
    Commits best;
    for (const size_t commit : shared) {
      const auto is_after = [&](size_t later) {
        return later != commit && commits[later].ancestors.contains(commit);
      };
      if (std::ranges::none_of(shared, is_after)) best.push_back(commit);
    }
    std::ranges::sort(best, std::greater(), [&](size_t commit) { return commits[commit].id; });
    return best;
  }

  Merged merge(const Commits& base, const State& source, const State& target,
               const MergeRules& rules) const {
    const Features features = merge_features(features_of(base), source.features, target.features);
    Merged merged{project(target, features), {}};
    std::set<RowKey> keys;
    for (const State* state : {&source, &target}) {
      for (const auto& [key, cells] : state->rows) keys.insert(key);
    }
    for (const RowKey& key : keys) {
      const RowValue old = value_of(base, key, features);
      const RowValue theirs = value_in(source, key, features);
      const RowValue ours = value_in(target, key, features);
      if (!has_type(features, key.first)) {
        const Side writer = theirs.cells ? Side::kSource : Side::kTarget;
        const bool is_overruled = rules.prefer && rules.prefer != writer;
        if (!is_overruled && !old.same(theirs.cells ? theirs : ours)) merged.clashes.insert(key);
      } else if (has_type(source.features, key.first)) {
        const RowValue result = merge_value(old, theirs, ours, rules);
        if (result.ambiguous) merged.clashes.insert(key);
        merged.state.rows.erase(key);
        if (result.cells) merged.state.rows[key] = *result.cells;
      }
    }
    return merged;
  }

  std::vector<Commit> commits;

 private:
  std::set<size_t> ancestors_of(const Commits& some) const {
    std::set<size_t> all;
    for (const size_t commit : some) all.merge(std::set(commits[commit].ancestors));
    return all;
  }

  // Several bases stand for their own merge.
  Features features_of(Commits base) const {
    const size_t last = base.back();
    base.pop_back();
    if (base.empty()) return commits[last].state.features;
    return merge_features(features_of(bases(last, base)), commits[last].state.features,
                          features_of(base));
  }

  RowValue value_of(Commits base, const RowKey& key, const Features& features) const {
    const size_t last = base.back();
    base.pop_back();
    RowValue own = value_in(commits[last].state, key, features);
    if (base.empty()) return own;
    return merge_value(value_of(bases(last, base), key, features), own,
                       value_of(base, key, features), {});
  }

  static RowValue merge_value(const RowValue& base, const RowValue& source, const RowValue& target,
                              const MergeRules& rules) {
    if (source.same(target) || source.same(base)) return target;
    if (target.same(base)) return source;
    if (rules.per_property && source.cells && target.cells) {
      Cells cells;
      for (const char* name : {"k", "a", "b", "c", "d", "u", "ends"}) {
        const auto cell = [&](const RowValue& row) {
          const bool is_set = row.cells && row.cells->contains(name);
          return RowValue{is_set ? Cells{{name, row.cells->at(name)}} : Cells(), row.ambiguous};
        };
        RowValue one = merge_value(cell(base), cell(source), cell(target), {false, rules.prefer});
        if (one.ambiguous) return one;
        cells.merge(*one.cells);
      }
      return {cells};
    }
    if (rules.prefer) return rules.prefer == Side::kSource ? source : target;
    return {.ambiguous = true};
  }
};

}  // namespace omnigraph::testing::branch_model
