#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/reachable.h"

namespace omnigraph {

// The objects of a graph, listed before anything is marked: whatever is made later is not garbage.
class Inventory {
 public:
  // `before` is the latest retention record.
  static Result<Inventory> take(Graph& graph, RetentionPtr before);

  // Objects that nothing names, and that a writer could come to name. No other kind of key is ever
  // among them, so a file that a user has put beside the graph stays.
  std::vector<ObjectInfo> unreachable(const Reachable& reachable, const CatalogRoot& catalog) const;
  // Objects that nobody can come to need: entries below floors, and leftovers that have lapsed.
  std::vector<ObjectInfo> obsolete(const RetentionRecord& retention) const;
  // The lists of earlier cleanups.
  std::vector<std::string> condemned_lists() const;
  bool has_pin() const { return pinned_since_milliseconds_.has_value(); }

 private:
  bool is_unreachable(const ObjectInfo& object, const Reachable& reachable,
                      const CatalogRoot& catalog) const;
  bool is_obsolete(const ObjectInfo& object, const RetentionRecord& retention) const;

  // What was made before an unfinished purge may hold its data, whatever pins there are.
  bool predates_purge(Microseconds time, Microseconds margin = {}) const;
  // Clocks differ, so the first listing after a purge is taken to predate it as a whole.
  bool is_first_since_purge() const;

  RetentionPtr before_;
  LogKind logs_ = LogKind::kObjects;
  Microseconds now_{0};
  Microseconds lease_{0};
  std::vector<ObjectInfo> objects_;
  StringSet lapsed_;             // pins and notices
  StringSet already_condemned_;  // by a cleanup that has not finished
  std::optional<int64_t> pinned_since_milliseconds_;
};

}  // namespace omnigraph
