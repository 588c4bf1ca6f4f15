#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/test_graph.h"

// A small graph, and ways to see what it shows and what it stores.
namespace omnigraph::testing {

inline std::string people_schema(bool has_extra) {
  return fmt::format(
      "node Person {{ name: String @key note: String? @index {} }}\n"
      "edge Knows: Person -> Person {{ note: String? }}\n"
      "edge Likes: Person -> Person {{ note: String? @key(@src, @dst) }}\n",
      has_extra ? "extra: String?" : "");
}

// Each row's cells by name, under "Type id". An edge's ends are the cells "from" and "to".
using PeopleRows = std::map<std::string, std::map<std::string, std::string>>;

struct PeopleState {
  PeopleRows rows;
  std::map<std::string, std::pair<Version, Ulid>> tables;

  bool operator==(const PeopleState&) const = default;
};

inline PeopleState people_in(const Snapshot& snapshot) {
  PeopleState state;
  for (const EntityTypePtr& type : snapshot.schema().types) {
    const Table& table = snapshot.table(type->id);
    state.tables[type->name] = {table.version(), table.last_commit()};
    uint64_t count = 0;
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      for (const Row& row : must(table.rows(must(table.row_group(index)).ordinals))) {
        ++count;
        auto& cells = state.rows[type->name + ' ' + row.id];
        for (size_t place = 0; place < row.values.size(); ++place) {
          if (row.values[place].is_null()) continue;
          cells[type->properties[place].name] = row.values[place].as_string();
        }
        if (!type->is_edge()) continue;
        cells["from"] = must(snapshot.table(type->source).id_of(row.source));
        cells["to"] = must(snapshot.table(type->target).id_of(row.target));
      }
    }
    EXPECT_EQ(count, table.row_count()) << type->name;
  }
  return state;
}

// The texts of these tests are random, so compression leaves their first copies as they are.
inline std::string all_stored_bytes(ObjectStore& store) {
  std::vector<std::string> keys;
  must(store.list("", [&](const ObjectInfo& object) {
    keys.push_back(object.key);
    return Status();
  }));
  std::string bytes;
  for (const std::string& key : keys) bytes += must(store.get(key));
  return bytes;
}

}  // namespace omnigraph::testing
