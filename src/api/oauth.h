#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "storage/http/http_client.h"

// Talking to an identity provider, as both a server and its clients do.
namespace omnigraph {

// A detail of the error that ends a request whose token was accepted, and has expired since.
inline constexpr std::string_view kTokenOutlived = "token_outlived";

// kInvalidInput unless `url` is https, or http on this machine, and has no password.
Status check_provider_url(std::string_view url);

struct ProviderReply {
  int status = 0;
  Json body;  // null unless it is JSON
};

// Fails with kStorageUnavailable if no answer comes in time, or if the answer is to try later.
Result<ProviderReply> ask_provider(HttpClient& client, HttpRequest request);

// The issuer's description of itself: OpenID Connect's, or else that of RFC 8414.
Result<Json> discover_issuer(HttpClient& client, const std::string& issuer);
// The URL that such a description gives under `name`, if it is as safe as the issuer's own.
Result<std::string> issuer_endpoint(const Json& description, std::string_view name);

}  // namespace omnigraph
