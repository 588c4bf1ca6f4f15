#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lang/schema/schema.h"
#include "log/retention.h"

namespace omnigraph {

// Stands for a row's id, which may itself be what had to go.
using IdDigest = std::array<uint8_t, 16>;

// Who purged what and when, without the data. It is enough for a replica to do the same.
struct PurgeRecord {
  Ulid id;  // a replica keeps its source's
  Microseconds time{0};
  std::optional<std::string> actor;
  EntityKind kind = EntityKind::kNode;
  // The name that was given, and then the others that kept history has for the same thing.
  std::vector<std::string> type_names;
  std::vector<std::string> property_names;  // none if whole rows went
  bool leaves_empty = false;                // rather than null
  std::vector<IdDigest> rows;
  uint64_t previous = 0;  // the epoch of the purge before it

  IdDigest digest_of(std::string_view row_id) const;

  std::string encode() const;
  static Result<PurgeRecord> decode(std::string_view bytes);
};

// Visits the purges after the epoch `after`, newest first, each with the retention record that put
// it in force, while `visit` returns true.
Status visit_purges(Retention& retention, const RetentionRecord& latest, uint64_t after,
                    const std::function<bool(const PurgeRecord&, const RetentionRecord&)>& visit);

}  // namespace omnigraph
