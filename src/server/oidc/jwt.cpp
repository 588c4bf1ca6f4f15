#include "server/oidc/jwt.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cjose/jws.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include "base/strings.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

constexpr size_t kFewestRsaBits = 2048;

struct SignatureAlgorithm {
  std::string_view name;
  std::string_view key_type;
  std::string_view curve;
  size_t signature_bytes = 0;  // on a curve
};

// Without HS256 and its like, with which a public key could be passed off as a shared secret.
constexpr SignatureAlgorithm kSignatureAlgorithms[] = {{"RS256", "RSA"},
                                                       {"RS384", "RSA"},
                                                       {"RS512", "RSA"},
                                                       {"PS256", "RSA"},
                                                       {"PS384", "RSA"},
                                                       {"PS512", "RSA"},
                                                       {"ES256", "EC", "P-256", 64},
                                                       {"ES384", "EC", "P-384", 96},
                                                       {"ES512", "EC", "P-521", 132},
                                                       {"EdDSA", "OKP", "Ed25519", 64},
                                                       {"Ed25519", "OKP", "Ed25519", 64}};

const SignatureAlgorithm* algorithm_of(const Json& header) {
  const std::string name = plain(header["alg"]);
  const auto* found = std::ranges::find(kSignatureAlgorithms, name, &SignatureAlgorithm::name);
  return found != std::end(kSignatureAlgorithms) ? found : nullptr;
}

std::optional<std::string> from_base64url(std::string_view text) {
  if (text.find_first_of("+/=") != std::string_view::npos) return std::nullopt;
  std::string digits(text);
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  return from_base64(digits);
}

Json read_jwt_part(std::string_view part) {
  return parse_json(from_base64url(part).value_or("")).value_or(Json());
}

std::string signature_of(std::string_view token) {
  return from_base64url(token.substr(token.rfind('.') + 1)).value_or("");
}

// RSA and the NIST curves.
class JoseKey final : public SigningKey {
 public:
  using Handle = std::unique_ptr<cjose_jwk_t, decltype(&cjose_jwk_release)>;

  static std::shared_ptr<SigningKey> import(const Json& jwk) {
    const bool is_rsa = jwk["kty"] == Json("RSA");
    Json public_part = Json::object({{"kty", jwk["kty"]}, {"crv", plain(jwk["crv"])}});
    for (const std::string_view member : split(is_rsa ? "n e" : "x y", ' ')) {
      std::string digits = plain(jwk[member]);
      digits.resize(digits.find_last_not_of('=') + 1);
      // cjose aborts on some text that is not base64.
      if (from_base64url(digits).value_or("").empty()) return nullptr;
      public_part.set(member, std::move(digits));
    }
    const std::string text = public_part.text();
    Handle key(cjose_jwk_import(text.data(), text.size(), nullptr), cjose_jwk_release);
    if (!key || (is_rsa && cjose_jwk_get_keysize(key.get(), nullptr) < kFewestRsaBits)) {
      return nullptr;
    }
    return std::make_shared<JoseKey>(std::move(key));
  }

  explicit JoseKey(Handle key) : key_(std::move(key)) {}

 private:
  bool verifies(std::string_view token) const override {
    const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> jws(
        cjose_jws_import(token.data(), token.size(), nullptr), cjose_jws_release);
    return jws && cjose_jws_verify(jws.get(), key_.get(), nullptr);
  }

  Handle key_;
};

// cjose does not know this curve, whose signatures OpenSSL takes just as a token has them.
class Ed25519Key final : public SigningKey {
 public:
  using Handle = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

  static std::shared_ptr<SigningKey> import(const Json& jwk) {
    const std::string point = from_base64url(plain(jwk["x"])).value_or("");
    Handle key(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(point), point.size()),
               EVP_PKEY_free);
    return key ? std::make_shared<Ed25519Key>(std::move(key)) : nullptr;
  }

  explicit Ed25519Key(Handle key) : key_(std::move(key)) {}

 private:
  static const unsigned char* octets(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
  }

  bool verifies(std::string_view token) const override {
    const size_t signed_bytes = token.rfind('.');
    const std::string signature = signature_of(token);
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> check(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
    return check && EVP_DigestVerifyInit(check.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
           EVP_DigestVerify(check.get(), octets(signature), signature.size(), octets(token),
                            signed_bytes) == 1;
  }

  Handle key_;
};

}  // namespace

Result<Jwt> Jwt::read(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  Jwt token{.text = text};
  if (parts.size() == 3 && from_base64url(parts[2])) {
    token.header = read_jwt_part(parts[0]);
    token.claims = read_jwt_part(parts[1]);
  }
  if (token.header.as_object() == nullptr || token.claims.as_object() == nullptr) {
    return fail(Reason::kUnauthorized, "invalid bearer token");
  }
  if (algorithm_of(token.header) == nullptr || parts[2].empty()) {
    return fail(Reason::kUnauthorized, "the token is not signed with a public-key algorithm");
  }
  // An issuer signs other things with the same keys, such as notices of a logout.
  constexpr std::array<std::string_view, 5> kTypes = {"", "jwt", "application/jwt", "at+jwt",
                                                      "application/at+jwt"};
  if (std::ranges::count(kTypes, ascii_lower(plain(token.header["typ"]))) == 0 ||
      token.header.find("crit") != nullptr) {
    return fail(Reason::kUnauthorized, "the token's header is not that of an access token");
  }
  return token;
}

std::shared_ptr<SigningKey> SigningKey::from_jwk(const Json& jwk) {
  const Json& uses = jwk["key_ops"];
  if ((!jwk["use"].is_null() && jwk["use"] != Json("sig")) ||
      (!uses.is_null() && std::ranges::count(items_of(uses), Json("verify")) == 0)) {
    return nullptr;
  }
  std::shared_ptr<SigningKey> key;
  if (jwk["kty"] == Json("RSA") || jwk["kty"] == Json("EC")) key = JoseKey::import(jwk);
  if (jwk["kty"] == Json("OKP") && jwk["crv"] == Json("Ed25519")) key = Ed25519Key::import(jwk);
  ERR_clear_error();
  if (key) key->jwk_ = jwk;
  return key;
}

bool SigningKey::has_signed(const Jwt& token) const {
  const SignatureAlgorithm* algorithm = algorithm_of(token.header);
  OG_ASSERT(algorithm != nullptr);
  if (plain(jwk_["kty"]) != algorithm->key_type ||
      (!algorithm->curve.empty() && plain(jwk_["crv"]) != algorithm->curve) ||
      (!jwk_["alg"].is_null() && jwk_["alg"] != token.header["alg"])) {
    return false;
  }
  // cjose halves a signature of any length, and ignores an odd byte at its end.
  if (!algorithm->curve.empty() && signature_of(token.text).size() != algorithm->signature_bytes) {
    return false;
  }
  const bool is_signed = verifies(token.text);
  // What a failure leaves in the thread's queue would be taken for an error of its TLS connections.
  ERR_clear_error();
  return is_signed;
}

}  // namespace omnigraph
