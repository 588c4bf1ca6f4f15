#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "mcp/json_slice.h"

namespace omnigraph {

// The value of a tool's argument `page`: all that is needed to make a result again and go on in it.
struct PageToken {
  JsonPlace place;
  uint64_t digest = 0;  // of what the pages share out
  // Arguments that make the call come out as it did: snapshot, now_ms, start, limit,
  // transaction_id, idempotency_key or dry_run. A caller can forge them, so none allows more than
  // an argument would.
  Json pins = Json::object();

  static Result<PageToken> parse(std::string_view text);
  std::string text() const;
};

}  // namespace omnigraph
