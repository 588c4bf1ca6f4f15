#include "server/protected_resource.h"

#include <optional>
#include <vector>

#include <fmt/format.h>

#include "server/tokens.h"

namespace omnigraph {

Result<Json> resource_metadata(const IdentityTrust& trust, std::string_view resource_path) {
  if (trust.url.empty()) {
    return fail(Reason::kNotFound,
                "the file of --oidc-identity-trust gives no 'url' for this server");
  }
  const std::optional<std::string> resource = trust.resource_at(resource_path);
  if (!resource)
    return fail(Reason::kNotFound, "only the server and its MCP endpoints have metadata");
  Json issuers = Json::array();
  for (const TrustedIssuer& issuer : trust.issuers) issuers.push(issuer.source.issuer);
  Json metadata = Json::object({{"resource", *resource},
                                {"authorization_servers", std::move(issuers)},
                                {"bearer_methods_supported", Json::array({"header"})}});
  if (!trust.scopes.empty()) {
    metadata.set("scopes_supported", Json::Array(trust.scopes.begin(), trust.scopes.end()));
  }
  return metadata;
}

std::string bearer_challenge(const IdentityTrust& trust, const RequestHead& request) {
  std::vector<std::string> parameters;
  // RFC 6750 gives no error to a client that has tried another scheme.
  if (bearer_token_in(request.sole_header("Authorization"))) {
    parameters.emplace_back(R"(error="invalid_token")");
  }
  if (!trust.url.empty()) {
    const std::string_view path = trust.resource_at(request.path()) ? request.path() : "";
    parameters.push_back(
        fmt::format(R"(resource_metadata="{}{}{}")", trust.url, kResourceMetadataPath, path));
  }
  if (!trust.scopes.empty()) {
    parameters.push_back(fmt::format(R"(scope="{}")", fmt::join(trust.scopes, " ")));
  }
  return parameters.empty() ? "Bearer" : fmt::format("Bearer {}", fmt::join(parameters, ", "));
}

}  // namespace omnigraph
