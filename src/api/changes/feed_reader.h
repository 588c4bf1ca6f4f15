#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/io.h"
#include "base/json.h"
#include "history/feed/cursor.h"
#include "transfer/replica/feed_step.h"

namespace omnigraph {

// Reads the change feed as it is printed: JSON objects one after another, each a page, a block or a
// piece of a Blob. Blobs are stored in `replica` as they come. It and `text` must outlive the
// reader.
class FeedReader {
 public:
  // Is told about how much memory the reader needs from now on, and may refuse.
  using Hold = std::function<Status(size_t bytes)>;

  // An object, or the parts of a split block together, may have up to `limit_bytes`.
  FeedReader(Graph& replica, ByteSource& text, size_t limit_bytes, Hold hold = {})
      : replica_(&replica), text_(&text), limit_bytes_(limit_bytes), hold_(std::move(hold)) {}

  // The next step, with its block joined if pages split it; none at the end. Where a page says that
  // it begins and ends are steps too, so a block that is missing there shows. It reads no further
  // than the page that completes the step, so it can follow a live feed.
  Result<std::optional<FeedStep>> next();
  // The purges that the feed has told of since the last call. They come before the step that next()
  // has just given.
  Json::Array take_purges() { return std::exchange(purges_, {}); }
  // Of the last page that had one, or null.
  const Json& cursor() const { return cursor_; }

 private:
  // Empty at the end.
  Result<std::string> read_object();
  Status receive_blob(Json first_line);
  Status add_page(const Json& page);
  // `rest` is the page token of what the block lacks, or null.
  Status add_block(const Json& block, const Json& rest, Cursor::Purpose purpose);
  Status check_continuation(const Json& block) const;
  void add_step(FeedStep step);

  Graph* replica_;
  ByteSource* text_;
  size_t limit_bytes_;
  Hold hold_;
  size_t parsed_bytes_ = 0;  // an estimate, for the pages whose blocks are still in use
  std::string unread_;
  std::deque<FeedStep> complete_;
  uint64_t filter_digest_ = 0;          // of the page being read
  std::optional<uint64_t> last_purge_;  // likewise
  std::shared_ptr<CarriedBlobs> blobs_;
  Json unfinished_;
  Json::Array unfinished_changes_;
  size_t unfinished_bytes_ = 0;
  std::optional<ChangePosition> next_change_;  // of the unfinished block
  Json cursor_;
  Json::Array purges_;
};

}  // namespace omnigraph
