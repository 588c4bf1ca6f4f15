#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "transfer/embed/provider.h"

namespace omnigraph {

// The rows or lines that a run had to go past.
struct EmbeddingFailures {
  static constexpr size_t kMostListed = 100;
  struct Listed {
    std::string record;  // such as `Note.embedding of "n1"` or `raw.jsonl:7`
    std::string error;
  };
  uint64_t count = 0;
  std::vector<Listed> listed;

  void add(std::string record, const Error& error);
};

// Embeds the texts of one run. Providers do not publish their limits on a request or on a text, so
// it finds them by splitting the requests that are refused. For one thread.
class DocumentEmbedder {
 public:
  DocumentEmbedder(EmbeddingProvider& provider, Interrupt interrupt, SendCheck may_send = {});

  // Appends for each text its vector, or why this text can have none. A failure is one that other
  // texts would meet too, and leaves the answers for the texts before it.
  Status embed(std::span<const std::string> texts, uint32_t dimensions, Embeddings& answers);

 private:
  Status embed_batch(std::span<const std::string> texts, uint32_t dimensions, Embeddings& answers);

  EmbeddingProvider& provider_;
  Interrupt interrupt_;
  SendCheck may_send_;
  size_t batch_size_ = 64;
};

}  // namespace omnigraph
