#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace omnigraph {

// Names of branches, such as "agents/{actor}/*". A `*` is any text. `{actor}` is the actor's name,
// with '/', '%' and what a branch's name cannot hold percent-encoded, so that it is always one part
// of a path. A name never matches for two actors.
class BranchPattern {
 public:
  // kInvalidInput for a pattern that could not keep that promise.
  static Result<BranchPattern> parse(std::string_view text);

  bool matches(std::string_view branch, std::string_view actor) const;
  // With the actor's name in place.
  std::string text_for(std::string_view actor) const;

 private:
  std::string before_actor_;
  bool has_actor_ = false;
  std::string rest_;  // which alone may hold `*`
};

}  // namespace omnigraph
