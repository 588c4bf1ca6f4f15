#include "transfer/embed/provider.h"

#include <algorithm>
#include <optional>
#include <random>

#include "base/hash.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

using Milliseconds = std::chrono::milliseconds;
using Protocol = EmbeddingSettings::Protocol;

// A provider that asks for more has run out of a quota, which is for the user to look into.
constexpr Milliseconds kLongestPause = std::chrono::minutes(10);

std::unexpected<ProviderFailure> fatal(Error error) {
  return std::unexpected(ProviderFailure{std::move(error)});
}

Result<Value::Vector> mock_embedding(std::string_view text, uint32_t dimensions) {
  std::mt19937_64 random(hash64(text));
  std::vector<double> elements(dimensions);
  for (double& element : elements) element = static_cast<double>(static_cast<int64_t>(random()));
  return unit_vector(elements);
}

// This model ignores `taskType`, and is told a text's purpose by a prefix.
bool takes_prefix(std::string_view model) { return model.contains("gemini-embedding-2"); }

std::string text_for(std::string_view model, const std::string& text, EmbeddingPurpose purpose) {
  if (!takes_prefix(model)) return text;
  const bool is_query = purpose == EmbeddingPurpose::kQuery;
  return (is_query ? "task: search result | query: " : "title: none | text: ") + text;
}

Json gemini_request(std::string_view model, const Json& text, uint32_t dimensions,
                    EmbeddingPurpose purpose) {
  const Json parts = Json::array({Json::object({{"text", text}})});
  Json request = Json::object({{"model", fmt::format("models/{}", model)},
                               {"content", Json::object({{"parts", parts}})},
                               {"outputDimensionality", dimensions}});
  if (!takes_prefix(model)) {
    const bool is_query = purpose == EmbeddingPurpose::kQuery;
    request.set("taskType", is_query ? "RETRIEVAL_QUERY" : "RETRIEVAL_DOCUMENT");
  }
  return request;
}

}  // namespace

EmbeddingProvider::EmbeddingProvider(Result<EmbeddingSettings> settings, Environment& environment)
    : settings_(settings.value_or(EmbeddingSettings())), environment_(environment) {
  if (!settings) is_usable_ = Failure(settings.error());
}

Result<Value::Vector> EmbeddingProvider::embed_query(const Property& property,
                                                     std::string_view text,
                                                     const Interrupt& interrupt) {
  OG_TRY(check_model(property));
  const std::string query(text);
  ProviderResult<Embeddings> reply =
      embed({&query, 1}, property.type.dimensions, EmbeddingPurpose::kQuery, interrupt);
  return reply ? std::move(reply->front()) : Failure(reply.error().error);
}

Status EmbeddingProvider::check_model(const Property& property) const {
  OG_TRY(is_usable_);
  const Annotation* embed = property.annotation("embed");
  if (embed == nullptr) return {};
  for (const auto& [option, value] : embed->options) {
    if (option != "model" || value == Value(model())) continue;
    return fail(Reason::kInvalidInput,
                "'{}' holds vectors of the model {}, but the provider's model is {}; set "
                "OMNIGRAPH_EMBED_MODEL to match, or embed the rows again",
                property.name, in_quotes(value.as_string()), in_quotes(model()));
  }
  return {};
}

ProviderResult<Embeddings> EmbeddingProvider::embed(std::span<const std::string> texts,
                                                    uint32_t dimensions, EmbeddingPurpose purpose,
                                                    const Interrupt& interrupt,
                                                    const SendCheck& may_send) {
  if (!is_usable_) return fatal(is_usable_.error());
  if (settings_.protocol == Protocol::kMock) {
    Embeddings vectors;
    for (const std::string& text : texts) vectors.push_back(mock_embedding(text, dimensions));
    return vectors;
  }
  Request request = request_for(texts, dimensions, purpose);
  ProviderResult<Json> reply = post(request, purpose, interrupt, may_send);
  // A model with one size of vector may refuse `dimensions`, even if that is the size.
  std::optional<Error> with_dimensions;
  if (!reply && reply.error().may_be_about_texts &&
      reply.error().error.reason() == Reason::kInvalidInput &&
      request.body.find("dimensions") != nullptr && asked_dimensions_ != dimensions) {
    with_dimensions = reply.error().error;
    request.body.erase("dimensions");
    reply = post(request, purpose, interrupt, may_send);
  }
  if (!reply) return std::unexpected(reply.error());

  Result<Embeddings> vectors =
      read_embeddings(*reply, settings_.protocol, texts.size(), dimensions);
  if (!vectors && with_dimensions) {
    return fatal(vectors.error().within(with_dimensions->message() + "; without `dimensions`"));
  }
  if (!vectors) return fatal(vectors.error());
  (request.body.find("dimensions") != nullptr ? asked_dimensions_ : native_dimensions_) =
      dimensions;
  return *std::move(vectors);
}

EmbeddingProvider::Request EmbeddingProvider::request_for(std::span<const std::string> texts,
                                                          uint32_t dimensions,
                                                          EmbeddingPurpose purpose) const {
  Json::Array inputs;
  for (const std::string& text : texts) inputs.emplace_back(text_for(model(), text, purpose));
  if (settings_.protocol == Protocol::kOpenAi) {
    Json body = Json::object({{"model", model()}, {"input", inputs}});
    if (native_dimensions_ != dimensions) body.set("dimensions", dimensions);
    return {"/embeddings", std::move(body)};
  }
  // Google's documents write a model's name both with and without this.
  constexpr std::string_view kCollection = "models/";
  const std::string name =
      model().substr(model().starts_with(kCollection) ? kCollection.size() : 0);
  for (Json& input : inputs) input = gemini_request(name, input, dimensions, purpose);
  const std::string path = "/models/" + percent_encode(name);
  if (inputs.size() == 1) return {path + ":embedContent", inputs.front()};
  return {path + ":batchEmbedContents", Json::object({{"requests", inputs}})};
}

ProviderResult<Json> EmbeddingProvider::post(const Request& request, EmbeddingPurpose purpose,
                                             const Interrupt& interrupt,
                                             const SendCheck& may_send) {
  const std::string text = request.body.text();
  HttpRequest sent{.method = "POST",
                   .url = settings_.base_url + request.path,
                   .headers = {{"Content-Type", "application/json"}},
                   .body = text,
                   .max_response_bytes = 256 * kMiB,
                   .repeatable = true};
  if (!settings_.api_key.empty()) {
    sent.headers.push_back(settings_.protocol == Protocol::kGemini
                               ? HttpHeader{"x-goog-api-key", settings_.api_key}
                               : HttpHeader{"Authorization", "Bearer " + settings_.api_key});
  }
  Microseconds deadline = environment_.steady_time() + settings_.deadline;
  const auto time_left = [&] {
    if (settings_.deadline.count() == 0) return Milliseconds::max();
    return duration_cast<Milliseconds>(deadline - environment_.steady_time());
  };

  Milliseconds backoff = settings_.backoff;
  for (uint64_t attempt = 1;; ++attempt, backoff = std::min(2 * backoff, Milliseconds(30'000))) {
    if (const Status going = interrupt.check(); !going) return fatal(going.error());
    if (const Status allowed = may_send ? may_send() : Status(); !allowed) {
      return fatal(allowed.error());
    }
    sent.timeout =
        std::clamp(time_left(), Milliseconds(1),
                   settings_.timeout.count() > 0 ? settings_.timeout : std::chrono::hours(1));
    const HttpResult response = http_.send(sent);
    ProviderResult<Json> reply =
        response ? read_provider_reply(*response, settings_.api_key)
                 : fatal(response.error().error.within("the embedding provider did not answer"));
    if (reply) return reply;
    const Error& error = reply.error().error;
    if (response ? error.reason() != Reason::kStorageUnavailable : !response.error().transient) {
      return reply;
    }

    const auto asked =
        response ? requested_pause(*response, environment_.wall_time()) : std::nullopt;
    // Rate limits go by the minute. Someone is waiting for a query, but `embed` has the time.
    if (asked && purpose == EmbeddingPurpose::kDocument) deadline += *asked;
    const Milliseconds pause = std::max(backoff, asked.value_or(backoff));
    if (attempt >= settings_.attempts || pause >= time_left() || pause > kLongestPause) {
      if (!asked) return reply;
      return fatal(make_error(error.reason(), "{}; it asks to wait {}s", error.message(),
                              std::chrono::ceil<std::chrono::seconds>(*asked).count()));
    }
    if (const Status going = pause_for(pause, interrupt); !going) return fatal(going.error());
  }
}

Status EmbeddingProvider::pause_for(Microseconds pause, const Interrupt& interrupt) {
  constexpr Microseconds kBetweenChecks = Milliseconds(100);
  for (; pause.count() > 0; pause -= kBetweenChecks) {
    OG_TRY(interrupt.check());
    environment_.sleep(std::min(pause, kBetweenChecks));
  }
  return {};
}

}  // namespace omnigraph
