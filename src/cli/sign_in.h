#pragma once

#include <memory>
#include <string>

#include "api/remote.h"
#include "base/environment.h"
#include "cli/config.h"

// Tokens from an identity provider, which all of a user's commands share through the credentials
// file. `server` is a name in the configuration.
namespace omnigraph {

bool signs_in(const OperatorConfig& config, const std::string& server);

// Gets a new token and stores it. It may wait for a person, who is told on standard error.
Status sign_in(const OperatorConfig& config, const std::string& server,
               std::shared_ptr<Environment> environment);

// Gives the stored token, and renews it shortly before it expires. It never waits for a person.
Result<TokenSource> provider_token_source(const OperatorConfig& config, const std::string& server,
                                          std::shared_ptr<Environment> environment);

}  // namespace omnigraph
