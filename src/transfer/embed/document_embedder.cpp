#include "transfer/embed/document_embedder.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace omnigraph {

void EmbeddingFailures::add(std::string record, const Error& error) {
  if (++count <= kMostListed) listed.push_back({std::move(record), error.message()});
}

DocumentEmbedder::DocumentEmbedder(EmbeddingProvider& provider, Interrupt interrupt,
                                   SendCheck may_send)
    : provider_(provider), interrupt_(std::move(interrupt)), may_send_(std::move(may_send)) {}

Status DocumentEmbedder::embed(std::span<const std::string> texts, uint32_t dimensions,
                               Embeddings& answers) {
  while (!texts.empty()) {
    const size_t size = std::min(batch_size_, texts.size());
    OG_TRY(embed_batch(texts.first(size), dimensions, answers));
    texts = texts.subspan(size);
  }
  return {};
}

Status DocumentEmbedder::embed_batch(std::span<const std::string> texts, uint32_t dimensions,
                                     Embeddings& answers) {
  const auto ask = [&](std::span<const std::string> some) {
    return provider_.embed(some, dimensions, EmbeddingPurpose::kDocument, interrupt_, may_send_);
  };
  ProviderResult<Embeddings> reply = ask(texts);
  if (reply) {
    std::ranges::move(*reply, std::back_inserter(answers));
    return {};
  }
  if (!reply.error().may_be_about_texts) return Failure(reply.error().error);

  if (texts.size() == 1) {
    // A wrong model or key gets the same status, so blame the text only if a plain one is taken.
    const std::string plain = "hello";
    if (const auto control = ask({&plain, 1}); !control) return Failure(control.error().error);
    answers.emplace_back(Failure(reply.error().error));
    return {};
  }
  const size_t half = (texts.size() + 1) / 2;
  OG_TRY(embed(texts.first(half), dimensions, answers));
  OG_TRY(embed(texts.subspan(half), dimensions, answers));
  // If no text was at fault, their number was.
  const auto own = std::span(answers).last(texts.size());
  if (std::ranges::all_of(own, [](const auto& answer) { return answer.has_value(); })) {
    batch_size_ = std::min(batch_size_, half);
  }
  return {};
}

}  // namespace omnigraph
