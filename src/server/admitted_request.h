#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/json.h"
#include "deploy/actor.h"
#include "value/value_json.h"

namespace omnigraph {

// A request as its server admitted it, to be passed to another (docs/formats/fleet.md). It holds no
// token: the sender vouches for the actor.
struct AdmittedRequest {
  std::string operation;
  Json fields;
  ActorPtr actor;  // null on a server without tokens
  bool may_read = false;
  Encoding encoding = Encoding::kDefault;
  uint64_t query_memory_bytes = 0;
  Microseconds query_timeout{0};
  uint64_t assumptions = 0;  // a hash of all else that the two servers must agree on

  std::string encode() const;
  static std::optional<AdmittedRequest> decode(std::string_view bytes);
};

}  // namespace omnigraph
