#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "base/error.h"
#include "base/json.h"

namespace omnigraph {

// A signed JSON Web Token, taken apart. Nothing in it is to be believed until a key has_signed()
// it.
struct Jwt {
  // kUnauthorized unless `text` has the form of a token with a public-key signature.
  static Result<Jwt> read(std::string_view text);

  std::string_view text;
  Json header;
  Json claims;
};

// One of an issuer's public keys. Safe to share between threads.
class SigningKey {
 public:
  // Null for a key that is malformed, weak, secret, of an unknown kind, or not for signatures.
  static std::shared_ptr<SigningKey> from_jwk(const Json& jwk);
  virtual ~SigningKey() = default;

  const Json& jwk() const { return jwk_; }
  // False also if the token names an algorithm that is not this key's.
  bool has_signed(const Jwt& token) const;

  // Once its issuer no longer publishes it.
  void withdraw() { is_withdrawn_ = true; }
  bool is_withdrawn() const { return is_withdrawn_; }

 private:
  virtual bool verifies(std::string_view token) const = 0;

  Json jwk_;
  std::atomic<bool> is_withdrawn_ = false;
};

}  // namespace omnigraph
