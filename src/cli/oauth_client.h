#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/oauth.h"
#include "base/environment.h"
#include "cli/credentials.h"

namespace omnigraph {

// A server's `auth` in the configuration. It names the identity provider itself: if a server could
// name it, a server could have the client's secret sent anywhere.
struct OAuthSettings {
  // kInvalidInput for anything unknown or missing.
  static Result<OAuthSettings> read(const Json& auth);

  bool is_for_person = false;  // the device flow, or else client credentials
  std::string issuer;
  std::string token_endpoint;  // in place of the issuer, for client credentials
  std::string client_id;
  std::string secret_variable;
  std::string secret_file;
  std::string ca_file;
  std::string scope;
  std::string audience;
  std::string resource;
};

// The token in the answer of a token endpoint. `now` is wall time.
Result<StoredCredential> read_grant(const ProviderReply& reply, Microseconds now);

// Gets tokens from an identity provider. A refusal is kUnauthorized. For one thread at a time.
class OAuthClient {
 public:
  OAuthClient(OAuthSettings settings, std::shared_ptr<Environment> environment);

  const OAuthSettings& settings() const { return settings_; }

  Result<StoredCredential> by_client_credentials();
  // RFC 8628. Has `tell` show a person where to agree, and waits until they have.
  Result<StoredCredential> by_device_flow(const std::function<void(std::string_view)>& tell);
  // `refresh_token` may be of no use afterwards, so the result must be stored.
  Result<StoredCredential> by_refresh_token(const std::string& refresh_token);

 private:
  using Form = std::vector<std::pair<std::string_view, std::string>>;

  Form with_wanted_access(Form form) const;
  Result<std::string> endpoint(std::string_view name);
  Result<ProviderReply> post(std::string_view endpoint_name, Form form);
  Result<StoredCredential> granted(const ProviderReply& reply) const;

  const OAuthSettings settings_;
  const std::shared_ptr<Environment> environment_;
  HttpClient client_;
  Json description_;  // of the issuer, once it has been fetched
};

}  // namespace omnigraph
