#include "server/access_files.h"

#include <chrono>

#include "base/io.h"
#include "base/limits.h"
#include "text/text_input.h"

namespace omnigraph {
namespace {

// The first half of a policy can be valid, and allow more than the whole: a rule that is cut off
// before its scope holds on every branch. The same goes for an issuer cut off before its required
// claims, and clients would refuse half of a certificate chain. Half of a token file is never
// valid, so a revocation need not wait for its writer.
constexpr auto kWriterPatience = std::chrono::seconds(30);

Result<std::string> as_saved_text(std::string_view bytes, std::string_view file) {
  StringSource source(bytes);
  return read_text(source, file, kMaxSourceBytes);
}

}  // namespace

AccessFiles::AccessFiles(Service& service) : service_(service) {
  using Contents = std::span<const std::string>;
  if (const auto file = BearerTokens::file_of_environment()) {
    add("tokens", "tokens_refused", {*file}, {}, [this, path = *file](Contents bytes) -> Status {
      const std::string text = OG_TRY(as_saved_text(bytes[0], path));
      service_.deployer.replace_tokens(OG_TRY(BearerTokens::replacement_from_json(text, path)));
      return {};
    });
  }
  if (const std::string& path = service.options.trust_file; !path.empty()) {
    add("trust", "trust_refused", {path}, kWriterPatience, [this, path](Contents bytes) -> Status {
      const std::string text = OG_TRY(as_saved_text(bytes[0], path));
      service_.deployer.replace_trust(OG_TRY(IdentityTrust::parse(text, path)));
      return {};
    });
  }
  if (const std::string& path = service.options.policy_file; !path.empty()) {
    add("policy", "deployment_refused", {path}, kWriterPatience,
        [this, path](Contents bytes) -> Status {
          const std::string text = OG_TRY(as_saved_text(bytes[0], path));
          service_.deployer.replace_policy(OG_TRY(Policy::parse(text, path)));
          return {};
        });
  }
  if (const ListenOptions& tls = service.options.http.listen; !tls.certificate_file.empty()) {
    add("certificate", "certificate_refused", {tls.certificate_file, tls.key_file}, kWriterPatience,
        [this](Contents pem) { return service_.http.replace_certificate(pem[0], pem[1]); });
  }
}

void AccessFiles::poll() {
  for (Source& source : sources_) {
    if (const auto changed = source.watch.poll()) take_up(source, *changed);
  }
  if (const auto issuers = service_.deployer.current()->tokens.issuers)
    issuers->fetch_keys_if_due();
}

void AccessFiles::reload() {
  for (Source& source : sources_) source.watch.ask_again();
  poll();
}

void AccessFiles::add(std::string_view name, std::string_view refusal_event,
                      std::vector<std::string> paths, Microseconds writer_patience, Use use) {
  Source& source = sources_.emplace_back(std::move(paths), *service_.environment, writer_patience);
  source.name = name;
  source.refusal_event = refusal_event;
  source.use = std::move(use);
  if (!source.watch.is_active()) sources_.pop_back();
}

void AccessFiles::take_up(const Source& source, const FileWatch::Contents& contents) {
  const Status used = contents ? source.use(*contents) : Failure(contents.error());
  if (used) {
    return service_.log.write(LogLevel::kInfo, "reloaded", Json::object({{"file", source.name}}));
  }
  service_.log.write(
      LogLevel::kError, source.refusal_event,
      Json::object({{"file", source.name},
                    {"error", used.error().message() + "; what was read before stays in force"}}));
}

}  // namespace omnigraph
