#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "api/context.h"

namespace omnigraph {

// Context::input, which fails in place of its end if the caller is no longer allowed the upload,
// which can last much longer than its token.
class AuthorizedInput final : public ByteSource {
 public:
  AuthorizedInput(const Context& context, std::function<Status()> allow)
      : context_(context), allow_(std::move(allow)) {}

  Result<size_t> read(std::span<char> into) override {
    const size_t count = OG_TRY(context_.input->read(into));
    if (count == 0) OG_TRY(allow_());
    return count;
  }
  std::optional<uint64_t> size() const override { return context_.input->size(); }
  void abandon() override { context_.input->abandon(); }

 private:
  const Context& context_;
  std::function<Status()> allow_;
};

}  // namespace omnigraph
