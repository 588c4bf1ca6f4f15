#include "cli/oauth_client.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/limits.h"
#include "base/strings.h"
#include "base/variables.h"
#include "cli/config.h"
#include "text/text_input.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

using std::chrono::seconds;

constexpr seconds kAssumedTokenLifetime(300);
constexpr seconds kRenewalMargin(60);
// RFC 8628 sets both.
constexpr seconds kUsualPollInterval(5);
constexpr seconds kSlowDownStep(5);
// For a provider that asks for no pause at all.
constexpr Microseconds kShortestPollInterval = std::chrono::milliseconds(100);

// Some providers write these numbers as strings.
seconds seconds_in(const Json& reply, std::string_view member, seconds otherwise) {
  const std::optional<uint32_t> count = parse_integer<uint32_t>(plain(reply[member]));
  return count ? seconds(*count) : otherwise;
}

// A relative path starts at the configuration's directory, wherever the command is run.
Result<std::string> configured_path(const Json& mapping, std::string_view key) {
  const std::string path = with_home_expanded(OG_TRY(optional_word_at(mapping, key)));
  return path.empty() || path.starts_with('/') ? path : config_directory() + '/' + path;
}

Status read_secret_source(const Json& source, OAuthSettings& settings) {
  // The value is not shown, since it may be the secret itself.
  const Json::Object* members = source.as_object();
  if (members == nullptr || members->size() != 1 ||
      (source["env"].is_null() && source["file"].is_null())) {
    return fail(Reason::kInvalidInput, "'client_secret' must be {{env: NAME}} or {{file: PATH}}");
  }
  settings.secret_variable = OG_TRY(optional_word_at(source, "env"));
  settings.secret_file = OG_TRY(configured_path(source, "file"));
  return {};
}

// Read for each use, since it may have been rotated. Empty for a client that has none.
Result<std::string> client_secret(const OAuthSettings& settings) {
  if (settings.secret_variable.empty() && settings.secret_file.empty()) return "";
  const std::string text = settings.secret_file.empty()
                               ? process_variable(settings.secret_variable)
                               : OG_TRY(read_text_file(settings.secret_file, kMaxSourceBytes));
  if (!trim(text).empty()) return std::string(trim(text));
  return fail(Reason::kInvalidInput, "the {} that 'client_secret' names holds nothing",
              settings.secret_file.empty() ? "variable" : "file");
}

Failure provider_refusal(const ProviderReply& reply) {
  const std::string code = plain(reply.body["error"]);
  const std::string cause = plain(reply.body["error_description"]);
  if (code.empty()) {
    return fail(Reason::kInvalidInput, "the identity provider's answer is not OAuth (status {})",
                reply.status);
  }
  return fail(Reason::kUnauthorized, "the identity provider refuses with {}{}", in_quotes(code),
              cause.empty() ? "" : ": " + in_quotes(cause, 300));
}

}  // namespace

Result<OAuthSettings> OAuthSettings::read(const Json& auth) {
  OG_TRY(check_keys(auth, {"provider", "issuer", "token_endpoint", "client_id", "client_secret",
                           "scope", "audience", "resource", "ca_file"}));
  constexpr std::array<std::string_view, 2> kProviders = {"oauth_client_credentials",
                                                          "oauth_device"};
  OAuthSettings settings;
  const std::string provider = OG_TRY(word_at(auth, "provider"));
  settings.is_for_person = OG_TRY(choose_word(provider, "provider", kProviders)) == 1;
  settings.issuer = OG_TRY(optional_word_at(auth, "issuer"));
  settings.token_endpoint = OG_TRY(optional_word_at(auth, "token_endpoint"));
  if (settings.issuer.empty() == settings.token_endpoint.empty() ||
      (settings.is_for_person && settings.issuer.empty())) {
    return fail(Reason::kInvalidInput,
                "give 'issuer', or for client credentials 'token_endpoint' in its place");
  }
  OG_TRY(check_provider_url(settings.issuer.empty() ? settings.token_endpoint : settings.issuer));
  settings.client_id = OG_TRY(word_at(auth, "client_id"));
  if (!settings.is_for_person || !auth["client_secret"].is_null()) {
    OG_TRY(read_secret_source(auth["client_secret"], settings));
  }
  settings.ca_file = OG_TRY(configured_path(auth, "ca_file"));
  settings.scope = OG_TRY(optional_word_at(auth, "scope"));
  settings.audience = OG_TRY(optional_word_at(auth, "audience"));
  settings.resource = OG_TRY(optional_word_at(auth, "resource"));
  return settings;
}

Result<StoredCredential> read_grant(const ProviderReply& reply, Microseconds now) {
  StoredCredential credential;
  credential.token = OG_TRY(checked_token(plain(reply.body["access_token"])));
  if (reply.status != 200 || credential.token.empty()) return provider_refusal(reply);
  if (const std::string type = plain(reply.body["token_type"]);
      !type.empty() && !equal_ignoring_case(type, "Bearer")) {
    return fail(Reason::kInvalidInput, "the identity provider gives tokens of type {}, not Bearer",
                in_quotes(type));
  }
  const seconds lifetime = seconds_in(reply.body, "expires_in", kAssumedTokenLifetime);
  credential.expires_at = std::chrono::floor<seconds>(now) + lifetime;
  credential.renew_at = credential.expires_at - std::min(kRenewalMargin, lifetime / 2);
  credential.refresh_token = plain(reply.body["refresh_token"]);
  return credential;
}

OAuthClient::OAuthClient(OAuthSettings settings, std::shared_ptr<Environment> environment)
    : settings_(std::move(settings)),
      environment_(std::move(environment)),
      client_({.ca_file = settings_.ca_file}) {}

Result<StoredCredential> OAuthClient::by_client_credentials() {
  const Form form = with_wanted_access({{"grant_type", "client_credentials"}});
  return granted(OG_TRY(post("token_endpoint", form)));
}

Result<StoredCredential> OAuthClient::by_device_flow(
    const std::function<void(std::string_view)>& tell) {
  const ProviderReply begun = OG_TRY(post("device_authorization_endpoint", with_wanted_access({})));
  const Json& offer = begun.body;
  if (begun.status != 200 || offer["device_code"].is_null()) return provider_refusal(begun);
  const Json* direct_link = offer.find("verification_uri_complete");
  tell(fmt::format("To sign in, open {} and give or confirm the code {}",
                   plain(direct_link != nullptr ? *direct_link : offer["verification_uri"]),
                   plain(offer["user_code"])));

  const Microseconds deadline =
      environment_->steady_time() + seconds_in(offer, "expires_in", kAssumedTokenLifetime);
  Microseconds interval = std::max<Microseconds>(seconds_in(offer, "interval", kUsualPollInterval),
                                                 kShortestPollInterval);
  const Form form = {{"grant_type", "urn:ietf:params:oauth:grant-type:device_code"},
                     {"device_code", plain(offer["device_code"])},
                     {"resource", settings_.resource}};
  while (environment_->steady_time() < deadline) {
    environment_->sleep(interval);
    const Result<ProviderReply> reply = post("token_endpoint", form);
    if (!reply && reply.error().reason() != Reason::kStorageUnavailable) OG_TRY(reply);
    if (!reply || reply->body["error"] == Json("slow_down")) {
      interval += kSlowDownStep;
    } else if (reply->body["error"] != Json("authorization_pending")) {
      return granted(*reply);
    }
  }
  return fail(Reason::kUnauthorized, "the code expired before it was confirmed");
}

Result<StoredCredential> OAuthClient::by_refresh_token(const std::string& refresh_token) {
  const auto ask_for = [&](const std::string& scope) {
    return post("token_endpoint", {{"grant_type", "refresh_token"},
                                   {"refresh_token", refresh_token},
                                   {"scope", scope},
                                   {"resource", settings_.resource}});
  };
  ProviderReply reply = OG_TRY(ask_for(settings_.scope));
  // The person may have agreed to less than was asked for. No scope means what they agreed to.
  if (!settings_.scope.empty() && reply.body["error"] == Json("invalid_scope")) {
    reply = OG_TRY(ask_for(""));
  }
  StoredCredential credential = OG_TRY(granted(reply));
  if (credential.refresh_token.empty()) credential.refresh_token = refresh_token;
  return credential;
}

OAuthClient::Form OAuthClient::with_wanted_access(Form form) const {
  form.insert(form.end(), {{"scope", settings_.scope},
                           {"audience", settings_.audience},
                           {"resource", settings_.resource}});
  return form;
}

Result<std::string> OAuthClient::endpoint(std::string_view name) {
  if (settings_.issuer.empty()) return settings_.token_endpoint;
  if (description_.is_null()) description_ = OG_TRY(discover_issuer(client_, settings_.issuer));
  return issuer_endpoint(description_, name);
}

// Empty values are left out.
Result<ProviderReply> OAuthClient::post(std::string_view endpoint_name, Form form) {
  const std::string secret = OG_TRY(client_secret(settings_));
  HttpRequest request{.method = "POST",
                      .headers = {{"Content-Type", "application/x-www-form-urlencoded"}}};
  request.url = OG_TRY(endpoint(endpoint_name));
  form.emplace_back("client_id",
                    secret.empty() || settings_.is_for_person ? settings_.client_id : "");
  if (!secret.empty()) {
    const std::string pair = percent_encode(settings_.client_id) + ':' + percent_encode(secret);
    request.headers.push_back({"Authorization", "Basic " + to_base64(pair)});
  }
  std::string body;
  for (const auto& [name, value] : form) {
    if (value.empty()) continue;
    body += fmt::format("{}{}={}", body.empty() ? "" : "&", name, percent_encode(value));
  }
  request.body = body;
  // A refresh token may be good only once. Asking twice for the client's own token does no harm.
  request.repeatable = !settings_.is_for_person;
  return ask_provider(client_, std::move(request));
}

Result<StoredCredential> OAuthClient::granted(const ProviderReply& reply) const {
  StoredCredential credential = OG_TRY(read_grant(reply, environment_->wall_time()));
  if (!settings_.is_for_person) credential.refresh_token.clear();
  return credential;
}

}  // namespace omnigraph
