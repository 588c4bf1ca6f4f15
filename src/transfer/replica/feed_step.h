#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/hash.h"
#include "base/ids.h"
#include "history/feed/cursor.h"

namespace omnigraph {

class CarriedBlobs;

// All that one commit of another graph changed.
struct ReceivedChangeBlock {
  std::optional<std::string> message;
  std::optional<SchemaChange> schema;
  Sha256 digest{};  // of its content, which identifies it when it is sent again

  // A feed spells values without their types, so a change can be read only as one of the schema
  // that the block leaves. Without `with_before`, it lacks that image.
  size_t change_count = 0;
  std::function<Result<RowChange>(size_t index, const Schema& schema, bool with_before)>
      read_change;
};

// A stretch of a feed: any number of commits that change nothing, and perhaps one that does.
struct FeedStep {
  uint64_t filter_digest = 0;                // feeds under other filters are other feeds
  Ulid after;                                // the commit that it follows
  Ulid quiet_until;                          // the last that leaves things as they were at `after`
  Ulid commit;                               // the last of all
  std::optional<ReceivedChangeBlock> block;  // of `commit`, unless that changes nothing
  uint64_t block_count = 0;                  // with the empty ones
  std::shared_ptr<const CarriedBlobs> blobs;
  bool precedes_a_purge = false;  // so the block may lack what its schema demands
  // The source's epoch of its latest purge when this was read. Only a feed's pages say.
  std::optional<uint64_t> last_purge;

  bool is_filtered() const { return filter_digest != digest_of_filter({}); }
};

}  // namespace omnigraph
