#pragma once

#include <set>
#include <string>
#include <string_view>
#include <tuple>

#include "api/context.h"

namespace omnigraph {

// While it lives, each write to the context's output first asks again for every right that the
// operation has been given. A client sets the pace of a download, and could otherwise go on reading
// long after its token was revoked. The context must have an authorizer and an output.
class AuthorizedOutput final : public ByteSink {
 public:
  explicit AuthorizedOutput(Context& context);
  AuthorizedOutput(const AuthorizedOutput&) = delete;
  AuthorizedOutput& operator=(const AuthorizedOutput&) = delete;
  ~AuthorizedOutput() override;

  Status write(std::string_view bytes) override;

 private:
  Context& context_;
  ByteSink* output_;
  Authorizer authorizer_;
  std::set<std::tuple<Action, std::string, std::string>> given_;
};

}  // namespace omnigraph
