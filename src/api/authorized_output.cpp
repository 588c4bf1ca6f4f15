#include "api/authorized_output.h"

#include <utility>

namespace omnigraph {

AuthorizedOutput::AuthorizedOutput(Context& context)
    : context_(context),
      output_(std::exchange(context.output, this)),
      authorizer_(std::move(context.authorizer)) {
  context.authorizer = [this](const Access& access) -> Result<Visibility> {
    Visibility visibility = OG_TRY(authorizer_(access));
    // A right that is asked for no branch in particular is asked again for each that is shown.
    if (!access.on_some_branch && !access.on_named_branches) {
      given_.emplace(access.action, access.branch, access.target_branch);
    }
    return visibility;
  };
}

AuthorizedOutput::~AuthorizedOutput() {
  context_.output = output_;
  context_.authorizer = std::move(authorizer_);
}

Status AuthorizedOutput::write(std::string_view bytes) {
  for (const auto& [action, branch, target_branch] : given_) {
    OG_TRY(authorizer_({action, branch, target_branch}));
  }
  return output_->write(bytes);
}

}  // namespace omnigraph
