#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/file.h"

// Bearer tokens by server name, in a file that only its owner may read.
namespace omnigraph {

struct StoredCredential {
  std::string token;
  // The rest is for a token from an identity provider.
  std::string granted_under;         // a digest of the settings with which it was asked for
  std::chrono::seconds renew_at{0};  // since 1970
  std::chrono::seconds expires_at{0};
  std::string refresh_token;
};

Result<std::string> credentials_path();
// Without the space around it. Fails unless it can be sent in a header.
Result<std::string> checked_token(std::string_view token);

// These two take the text of a credentials file. With no credential, the server's is removed.
StoredCredential credential_in(std::string_view text, std::string_view server);
Result<std::string> with_credential(std::string_view text, std::string_view server,
                                    const std::optional<StoredCredential>& credential);

// Each is empty if there is none.
std::string token_of_variable(std::string_view server);
Result<StoredCredential> stored_credential(std::string_view server);

// From $OMNIGRAPH_TOKEN_<NAME>, the file, or $OMNIGRAPH_BEARER_TOKEN, which alone serves a server
// that has no name. Empty if there is none.
Result<std::string> find_token(const std::optional<std::string>& server);

// While one lives there is no other, in any process, so none loses another's tokens.
class CredentialsWriter {
 public:
  // Unless it `waits`, fails while there is another.
  static Result<CredentialsWriter> lock(bool waits = true);
  // With no credential, removes the server's.
  Status store(std::string_view server, const std::optional<StoredCredential>& credential) const;

 private:
  std::string path_;
  File lock_;
};

}  // namespace omnigraph
