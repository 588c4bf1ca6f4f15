#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/deployment.h"
#include "server/oidc/credential.h"

namespace omnigraph {

// The last token that passed on one connection. Most connections send the same one each time, which
// then needs no digest and no look-up. For one thread at a time.
class ProvenToken {
 public:
  // `authorization` is that header's value. Any change to tokens or to trust makes a new
  // deployment.
  void remember(std::string_view authorization, const std::shared_ptr<const Deployment>& deployment,
                std::shared_ptr<const Credential> credential);
  // Null unless the deployment's tokens would give the same credential at the wall time `now`.
  std::shared_ptr<const Credential> recall(std::string_view authorization,
                                           const std::shared_ptr<const Deployment>& deployment,
                                           Microseconds now) const;

 private:
  std::string authorization_;
  std::weak_ptr<const Deployment> deployment_;  // an idle connection must keep no graph open
  std::shared_ptr<const Credential> credential_;
};

}  // namespace omnigraph
