#include "cli/sign_in.h"

#include <chrono>
#include <functional>
#include <mutex>
#include <utility>

#include "base/hash.h"
#include "base/strings.h"
#include "cli/credentials.h"
#include "cli/oauth_client.h"
#include "cli/terminal.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

// While a token still serves, a provider that does not answer must not hold up every request.
constexpr Microseconds kPauseAfterFailedRenewal = std::chrono::seconds(15);

// One server's token. Safe to share between threads.
class ProviderSession {
 public:
  static Result<std::shared_ptr<ProviderSession>> of(const OperatorConfig& config,
                                                     const std::string& server,
                                                     std::shared_ptr<Environment> environment) {
    const Json& entry = config.section("servers")[server];
    const std::string place =
        fmt::format("{}/config.yaml: servers.{}.auth", config_directory(), server);
    OAuthSettings settings = OG_TRY(located(place, OAuthSettings::read(entry["auth"])));
    return std::make_shared<ProviderSession>(server, plain(entry["url"]), std::move(settings),
                                             std::move(environment));
  }

  ProviderSession(std::string server, const std::string& url, OAuthSettings settings,
                  std::shared_ptr<Environment> environment)
      : server_(std::move(server)),
        terms_(digest_of_terms(url, settings)),
        environment_(std::move(environment)),
        client_(std::move(settings), environment_) {}

  Status begin() {
    StoredCredential credential = OG_TRY(is_for_person() ? client_.by_device_flow(print_notice)
                                                         : client_.by_client_credentials());
    if (is_for_person() && credential.refresh_token.empty()) {
      print_notice("note: this sign-in cannot be renewed; the scope offline_access may help");
    }
    credential.granted_under = terms_;
    const CredentialsWriter writer = OG_TRY(CredentialsWriter::lock());
    return writer.store(server_, credential);
  }

  Result<std::string> token(std::string_view refused) {
    const std::lock_guard lock(mutex_);
    const auto lasts_until = [&](std::chrono::seconds end) {
      return !held_.token.empty() && held_.token != refused && environment_->wall_time() < end;
    };
    if (!lasts_until(held_.renew_at)) OG_TRY(take_stored());
    if (lasts_until(held_.renew_at)) return held_.token;

    // One process renews for all, since a provider may end a sign-in whose refresh token is used
    // twice. The others wait for it only if they must.
    const bool still_serves = lasts_until(held_.expires_at);
    if (still_serves && environment_->steady_time() < earliest_renewal_) return held_.token;
    const Result<CredentialsWriter> writer = CredentialsWriter::lock(!still_serves);
    if (!writer && still_serves) return held_.token;
    const std::string before = held_.token;
    OG_TRY(take_stored());
    if (held_.token != before && lasts_until(held_.expires_at)) return held_.token;

    const Status renewed = renew(writer);
    if (!renewed) earliest_renewal_ = environment_->steady_time() + kPauseAfterFailedRenewal;
    if (!renewed && !lasts_until(held_.expires_at)) return Failure(renewed.error());
    return held_.token;
  }

 private:
  // A token is not used for another server, and a refresh token never goes to another provider.
  static std::string digest_of_terms(const std::string& url, const OAuthSettings& settings) {
    const Json terms =
        Json::array({url, settings.is_for_person, settings.issuer, settings.token_endpoint,
                     settings.client_id, settings.scope, settings.audience, settings.resource});
    return to_hex(bytes_of(sha256(terms.text())));
  }

  bool is_for_person() const { return client_.settings().is_for_person; }

  // Another process may have renewed the token, or logged in or out.
  Status take_stored() {
    if (is_held_only_here_) return {};
    held_ = OG_TRY(stored_credential(server_));
    if (held_.granted_under != terms_) held_ = {};
    return {};
  }

  Status renew(const Result<CredentialsWriter>& writer) {
    if (!is_for_person()) {
      held_ = OG_TRY(client_.by_client_credentials());
      held_.granted_under = terms_;
      // In a container that cannot write, each command gets a token of its own.
      is_held_only_here_ = !writer || !writer->store(server_, held_);
      return {};
    }
    const std::string advice = fmt::format("run: omnigraph login {}", server_);
    if (held_.refresh_token.empty()) {
      return fail(Reason::kUnauthorized, "you are not signed in to {}; {}", in_quotes(server_),
                  advice);
    }
    if (!writer) return Failure(writer.error());
    Result<StoredCredential> renewed = client_.by_refresh_token(held_.refresh_token);
    if (!renewed && renewed.error().reason() == Reason::kUnauthorized) {
      return fail(Reason::kUnauthorized, "{}; {}", renewed.error().message(), advice);
    }
    held_ = OG_TRY(std::move(renewed));
    held_.granted_under = terms_;
    const Status stored = writer->store(server_, held_);
    // The file's refresh token is used up, and sending it again could end the sign-in.
    is_held_only_here_ = !stored;
    if (!stored) {
      print_notice("warning: the renewed sign-in ends with this command: " +
                   stored.error().message());
    }
    return {};
  }

  const std::string server_;
  const std::string terms_;
  const std::shared_ptr<Environment> environment_;
  std::mutex mutex_;
  OAuthClient client_;
  StoredCredential held_;
  bool is_held_only_here_ = false;
  Microseconds earliest_renewal_ = Microseconds::min();
};

}  // namespace

bool signs_in(const OperatorConfig& config, const std::string& server) {
  return !config.section("servers")[server]["auth"].is_null();
}

Status sign_in(const OperatorConfig& config, const std::string& server,
               std::shared_ptr<Environment> environment) {
  return OG_TRY(ProviderSession::of(config, server, std::move(environment)))->begin();
}

Result<TokenSource> provider_token_source(const OperatorConfig& config, const std::string& server,
                                          std::shared_ptr<Environment> environment) {
  return std::bind_front(&ProviderSession::token,
                         OG_TRY(ProviderSession::of(config, server, std::move(environment))));
}

}  // namespace omnigraph
