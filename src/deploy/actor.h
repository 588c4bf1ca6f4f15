#pragma once

#include <memory>
#include <string>
#include <vector>

namespace omnigraph {

// Who is asking, as a server has established from a token.
struct Actor {
  std::string name;  // for commits, actor(), and the members of a policy's `groups`
  // These two are empty for a static token.
  std::string issuer;
  std::vector<std::string> groups;  // as the token's claims have them

  bool operator==(const Actor&) const = default;
};
using ActorPtr = std::shared_ptr<const Actor>;

}  // namespace omnigraph
