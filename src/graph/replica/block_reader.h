#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/io.h"
#include "base/json.h"

namespace omnigraph {

// Reads the change feed as it is printed: JSON objects one after another, each a page or a block.
// `text` must outlive it.
class BlockReader {
 public:
  // Is told about how much memory the reader needs from now on, and may refuse.
  using Hold = std::function<Status(size_t bytes)>;

  // An object, or the parts of a split block together, may have up to `limit_bytes`.
  BlockReader(ByteSource& text, size_t limit_bytes, Hold hold = {})
      : text_(&text), limit_bytes_(limit_bytes), hold_(std::move(hold)) {}

  // The next commit's block, joined if pages split it; none at the end. It reads no further than
  // the page that completes the block, so it can follow a live feed.
  Result<std::optional<Json>> next();
  // Of the last page that had one, or null.
  const Json& cursor() const { return cursor_; }

 private:
  // Empty at the end.
  Result<std::string> read_object();
  Status add_page(const Json& page);
  Status add_block(const Json& block, bool is_complete);

  ByteSource* text_;
  size_t limit_bytes_;
  Hold hold_;
  size_t parsed_bytes_ = 0;  // an estimate, for the pages whose blocks are still in use
  std::string unread_;
  std::deque<Json> complete_;
  Json unfinished_;
  Json::Array unfinished_changes_;
  size_t unfinished_bytes_ = 0;
  Json cursor_;
};

}  // namespace omnigraph
