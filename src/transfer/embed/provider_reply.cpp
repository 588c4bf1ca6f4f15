#include "transfer/embed/provider_reply.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/strings.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

// OpenAI and Gemini have error.message, Ollama and Hugging Face a string in `error`, older vLLM
// `message`, and servers made with FastAPI `detail`.
std::string words_in(const HttpResponse& response) {
  const Json body = parse_json(response.body).value_or(Json());
  for (const Json* said :
       {&body["error"]["message"], &body["error"], &body["message"], &body["detail"]}) {
    if (const std::string* text = said->as_string()) return *text;
  }
  return body == Json::object() ? "" : std::string(trim(response.body));
}

// Providers quote a key that they reject, whole or with its middle masked.
bool quotes_key(std::string_view word, std::string_view key) {
  const bool is_masked = word.contains('*') || word.contains("...") || word.contains("…");
  const size_t size = std::min<size_t>(key.size(), is_masked ? 4 : 8);
  for (size_t first = 0; size > 0 && first + size <= key.size(); ++first) {
    if (word.contains(key.substr(first, size))) return true;
  }
  return false;
}

// The provider's own words, without any that quote part of the key. May be empty.
std::string provider_message(const HttpResponse& response, std::string_view api_key) {
  constexpr size_t kMostWords = 200;
  const std::string said = words_in(response);
  std::vector<std::string_view> words = split(said, ' ');
  words.resize(std::min(words.size(), kMostWords));
  for (std::string_view& word : words) {
    if (quotes_key(word, api_key)) word = "[key]";
  }
  return fmt::to_string(fmt::join(words, " "));
}

ProviderFailure refusal(const HttpResponse& response, int status, std::string_view api_key) {
  constexpr size_t kShownBytes = 600;
  const std::string said = provider_message(response, api_key);
  const bool is_about_key =
      status == 401 || status == 403 || (api_key.size() > 8 && response.body.contains(api_key));
  // llama.cpp answers 500 to a long text, and OpenAI 429 to a request above a minute's tokens.
  const bool is_about_size = said.contains("too large") || said.contains("context length");
  const bool is_transient = !is_about_size && (status == 408 || status == 429 || status >= 500);
  return {make_error(is_transient ? Reason::kStorageUnavailable : Reason::kInvalidInput,
                     "the embedding provider answered {}{}{}", status,
                     said.empty() ? "" : ": " + in_quotes(said, kShownBytes),
                     is_about_key ? "; check the API key" : ""),
          !is_about_key &&
              (is_about_size || status == 400 || status == 413 || status == 422 || status == 500)};
}

Failure bad_embedding(std::string_view cause) {
  return fail(Reason::kInvalidInput, "the embedding provider returned {}", cause);
}

// The arrays of numbers in a reply, in the order of the texts; a missing one is null.
Json::Array embeddings_in(const Json& reply, EmbeddingSettings::Protocol protocol, size_t count) {
  const bool is_gemini = protocol == EmbeddingSettings::Protocol::kGemini;
  if (is_gemini && count == 1) return {reply["embedding"]["values"]};
  Json::Array found(count);
  const Json::Array* items = reply[is_gemini ? "embeddings" : "data"].as_array();
  for (size_t i = 0; items != nullptr && items->size() == count && i < count; ++i) {
    const Json& item = (*items)[i];
    const uint64_t place = item["index"].as_uint().value_or(i);
    if (place < count) found[place] = item[is_gemini ? "values" : "embedding"];
  }
  return found;
}

// `text` starts with a decimal number of these units.
std::optional<std::chrono::milliseconds> pause_of(std::string_view text, double unit_milliseconds) {
  constexpr double kLongest = 1e12;
  double count = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), count);
  if (parsed.ec != std::errc() || !(count >= 0)) return std::nullopt;
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double, std::milli>(std::min(count * unit_milliseconds, kLongest)));
}

}  // namespace

ProviderResult<Json> read_provider_reply(const HttpResponse& response, std::string_view api_key) {
  if (response.status / 100 != 2)
    return std::unexpected(refusal(response, response.status, api_key));
  Result<Json> reply = parse_json(response.body);
  if (!reply)
    return std::unexpected(ProviderFailure{bad_embedding("something other than JSON").error()});
  const Json& error = (*reply)["error"];
  if (error.is_null()) return *std::move(reply);
  // A gateway has sent its 200 by the time that the model behind it fails.
  const uint64_t code = std::min<uint64_t>(error["code"].as_uint().value_or(400), 599);
  return std::unexpected(refusal(response, static_cast<int>(code), api_key));
}

Result<Embeddings> read_embeddings(const Json& reply, EmbeddingSettings::Protocol protocol,
                                   size_t count, uint32_t dimensions) {
  Embeddings vectors;
  for (const Json& numbers : embeddings_in(reply, protocol, count)) {
    if (numbers.as_array() == nullptr) return bad_embedding("no vector for one of the texts");
    std::vector<double> elements;
    for (const Json& number : *numbers.as_array()) {
      elements.push_back(number.as_number().value_or(NAN));
    }
    if (elements.size() != dimensions) {
      return bad_embedding(
          fmt::format("{} dimensions where {} are needed", elements.size(), dimensions));
    }
    vectors.push_back(unit_vector(elements));
  }
  return vectors;
}

Result<Value::Vector> unit_vector(const std::vector<double>& elements) {
  double squared_norm = 0;
  for (const double element : elements) squared_norm += element * element;
  if (!std::isfinite(squared_norm) || squared_norm == 0) {
    return bad_embedding("a vector that is zero or not finite");
  }
  Value::Vector vector;
  for (const double element : elements) {
    vector.push_back(static_cast<float>(element / std::sqrt(squared_norm)));
  }
  return vector;
}

std::optional<std::chrono::milliseconds> requested_pause(const HttpResponse& response,
                                                         Microseconds now) {
  if (const auto pause = pause_of(response.header("Retry-After-Ms").value_or(""), 1)) return pause;
  if (const auto pause = pause_of(response.header("Retry-After").value_or(""), 1000)) return pause;
  if (const auto until = response.date_in("Retry-After")) {
    const Microseconds left = *until - response.date_in("Date").value_or(now);
    return std::chrono::ceil<std::chrono::milliseconds>(std::max(left, Microseconds(0)));
  }
  // Gemini has no header, but a google.rpc.RetryInfo such as {"retryDelay": "37.5s"}.
  const Json body = parse_json(response.body).value_or(Json());
  if (const Json::Array* details = body["error"]["details"].as_array()) {
    for (const Json& detail : *details) {
      if (const std::string* delay = detail["retryDelay"].as_string())
        return pause_of(*delay, 1000);
    }
  }
  return std::nullopt;
}

}  // namespace omnigraph
