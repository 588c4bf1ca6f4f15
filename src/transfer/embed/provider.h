#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "lang/schema/schema.h"
#include "storage/http/http_client.h"
#include "transfer/embed/provider_reply.h"
#include "transfer/embed/settings.h"
#include "value/value.h"

namespace omnigraph {

enum class EmbeddingPurpose : uint8_t { kQuery, kDocument };

// Is asked each time that texts are about to leave the process, and may refuse. May be empty.
using SendCheck = std::function<Status()>;

// Turns texts into vectors of unit length. A provider that stays unreachable or overloaded is
// kStorageUnavailable, and one that refuses or answers nonsense kInvalidInput. Safe to share
// between threads.
class EmbeddingProvider {
 public:
  // Settings that are an error fail each use, and so no graph that never embeds. The environment
  // must outlive the provider.
  EmbeddingProvider(Result<EmbeddingSettings> settings, Environment& environment);

  const std::string& model() const { return settings_.model; }
  // Refuses a property whose @embed names another model: their vectors would not compare.
  Status check_model(const Property& property) const;

  // In one request, which is repeated while the provider is busy.
  ProviderResult<Embeddings> embed(std::span<const std::string> texts, uint32_t dimensions,
                                   EmbeddingPurpose purpose, const Interrupt& interrupt,
                                   const SendCheck& may_send = {});
  // For the text given to `nearest`.
  Result<Value::Vector> embed_query(const Property& property, std::string_view text,
                                    const Interrupt& interrupt);

 private:
  struct Request {
    std::string path;
    Json body;
  };
  Request request_for(std::span<const std::string> texts, uint32_t dimensions,
                      EmbeddingPurpose purpose) const;
  ProviderResult<Json> post(const Request& request, EmbeddingPurpose purpose,
                            const Interrupt& interrupt, const SendCheck& may_send);
  Status pause_for(Microseconds pause, const Interrupt& interrupt);

  EmbeddingSettings settings_;
  Status is_usable_;
  Environment& environment_;
  HttpClient http_;
  // The last vector sizes that the provider gave when asked for, and without being asked.
  std::atomic<uint32_t> asked_dimensions_ = 0;
  std::atomic<uint32_t> native_dimensions_ = 0;
};

}  // namespace omnigraph
