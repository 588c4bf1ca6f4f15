#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/json.h"
#include "storage/http/http_client.h"
#include "transfer/embed/settings.h"
#include "value/value.h"

// Reads what embedding providers answer. No two of them refuse in the same way.
namespace omnigraph {

// For each text its vector, or what is wrong with the one that came back.
using Embeddings = std::vector<Result<Value::Vector>>;

struct ProviderFailure {
  Error error;
  bool may_be_about_texts = false;  // fewer texts, or others, might be taken
};
template <typename T>
using ProviderResult = std::expected<T, ProviderFailure>;

// The body of a reply that is no refusal. A failure never quotes the key, and is worth another
// attempt if its reason is kStorageUnavailable.
ProviderResult<Json> read_provider_reply(const HttpResponse& response, std::string_view api_key);

// The vectors in such a body, in the order of the `count` texts.
Result<Embeddings> read_embeddings(const Json& reply, EmbeddingSettings::Protocol protocol,
                                   size_t count, uint32_t dimensions);
Result<Value::Vector> unit_vector(const std::vector<double>& elements);

// How long the provider asks us to wait. `now` is wall time.
std::optional<std::chrono::milliseconds> requested_pause(const HttpResponse& response,
                                                         Microseconds now);

}  // namespace omnigraph
