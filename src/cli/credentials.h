#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

// Bearer tokens by server name, in a file that only its owner may read.
namespace omnigraph {

Result<std::string> credentials_path();

// From $OMNIGRAPH_TOKEN_<NAME>, the file, or $OMNIGRAPH_BEARER_TOKEN, which alone serves a server
// that has no name. Empty if there is none.
Result<std::string> find_token(const std::optional<std::string>& server);

// With no token, removes the server's.
Status store_token(std::string_view server, const std::optional<std::string>& token);

}  // namespace omnigraph
