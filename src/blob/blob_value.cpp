#include "blob/blob_value.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/limits.h"
#include "base/strings.h"
#include "blob/external_blobs.h"

namespace omnigraph {
namespace {

// The first byte of a reference. Stored.
constexpr char kInlineBlobTag = 'b';
constexpr char kExternalBlobTag = 'u';
constexpr char kObjectBlobTag = '\xff';  // never in UTF-8, so no String looks like this reference

constexpr size_t kBlobContentKeyBytes = 1 + sizeof(uint64_t) + sizeof(Sha256);
constexpr size_t kMostInlineBlobBytes = 16 * kKiB;
constexpr size_t kMostListedBlobBytes = kMiB;

constexpr std::string_view kBase64Prefix = "base64:";

bool has_uri_scheme(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon < 2) return false;
  return std::ranges::all_of(text.substr(0, colon), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '+' || letter == '-' || letter == '.';
  });
}

Value reference_to_blob_object(const BlobObject& object) {
  std::string reference(1, kObjectBlobTag);
  ByteWriter out(reference);
  out.fixed(object.size);
  out.fixed(object.digest);
  out.fixed(object.id);
  return Value(std::move(reference));
}

Result<std::string> content_of_blob(SegmentStore& store, const Blob& blob) {
  StringSink content;
  OG_TRY(blob.read(store.objects(), {0, blob.size()}, content, {}));
  return std::move(content.text);
}

}  // namespace

std::optional<BlobObject> blob_object_of(std::string_view reference) {
  if (!reference.starts_with(kObjectBlobTag) ||
      reference.size() != kBlobContentKeyBytes + sizeof(Ulid)) {
    return std::nullopt;
  }
  ByteReader in(reference.substr(1));
  return BlobObject{in.fixed<uint64_t>(), in.fixed<Sha256>(), in.fixed<Ulid>()};
}

Result<Blob> Blob::decode(std::string_view reference) {
  if (reference.starts_with(kInlineBlobTag)) return Blob{.inline_content = reference.substr(1)};
  if (reference.starts_with(kExternalBlobTag)) return Blob{.external_uri = reference.substr(1)};
  if (const auto stored = blob_object_of(reference)) return Blob{.object = stored};
  return fail(Reason::kCorrupt, "a Blob reference has an unknown tag");
}

std::string Blob::etag() const {
  return '"' + to_hex(bytes_of(object ? object->digest : blob_digest(inline_content))) + '"';
}

std::string Blob::text() const {
  OG_ASSERT(!object);
  if (external_uri) return std::string(*external_uri);
  return std::string(kBase64Prefix) + to_base64(inline_content);
}

Status Blob::read(ObjectStore& store, ByteRange range, ByteSink& out,
                  const Interrupt& interrupt) const {
  if (range.size == 0) return {};
  if (object) return read_blob_object(store, *object, range, out, interrupt);
  return out.write(inline_content.substr(range.offset, range.size));
}

Result<Value> blob_from_source(SegmentStore& store, ByteSource& source,
                               const Interrupt& interrupt) {
  std::string start;
  OG_TRY(fill_from(source, start, kMostInlineBlobBytes + 1));
  if (start.size() <= kMostInlineBlobBytes) return Value(kInlineBlobTag + start);
  return reference_to_blob_object(OG_TRY(write_blob_object(store, start, source, interrupt)));
}

Failure invalid_blob_base64() { return fail(Reason::kInvalidInput, "invalid base64 in a Blob"); }

Result<Value> blob_from_text(SegmentStore& store, std::string_view text) {
  return store_listed_blob(store, OG_TRY(listed_blob_from_text(text)));
}

Result<std::string> blob_to_text(SegmentStore& store, std::string_view reference) {
  const Blob blob = OG_TRY(Blob::decode(reference));
  if (!blob.object) return blob.text();
  return std::string(kBase64Prefix) + to_base64(OG_TRY(content_of_blob(store, blob)));
}

Result<Value> listed_blob(SegmentStore& store, const Value& reference) {
  const Blob blob = OG_TRY(Blob::decode(reference.as_string()));
  if (!blob.object || blob.size() > kMostListedBlobBytes) return reference;
  return Value(kInlineBlobTag + OG_TRY(content_of_blob(store, blob)));
}

Result<Value> listed_blob_from_text(std::string_view text) {
  if (text.starts_with(kBase64Prefix)) {
    std::optional<std::string> bytes = from_base64(text.substr(kBase64Prefix.size()));
    if (!bytes) return invalid_blob_base64();
    return Value(kInlineBlobTag + *std::move(bytes));
  }
  if (has_uri_scheme(text)) return Value(kExternalBlobTag + std::string(text));
  // The text may come from a row that the writer has no right to read.
  return fail(Reason::kInvalidInput, "a Blob is \"base64:…\" or a URI");
}

Value listed_blob_from_etag(uint64_t size, std::string_view etag) {
  BlobObject object{.size = size};
  // Any other text leaves the digest zero, which no content has.
  if (etag.size() == 2 * sizeof(Sha256) + 2) {
    const std::string digest = from_hex(etag.substr(1, etag.size() - 2)).value_or("");
    std::memcpy(object.digest.data(), digest.data(), digest.size());
  }
  return reference_to_blob_object(object);
}

Result<Value> store_listed_blob(SegmentStore& store, Value listed) {
  const Blob blob = OG_TRY(Blob::decode(listed.as_string()));
  OG_ASSERT(!blob.object);
  if (blob.external_uri) OG_TRY(admit_external_blob(store, *blob.external_uri));
  if (blob.size() <= kMostInlineBlobBytes) return listed;
  StringSource source(blob.inline_content);
  return blob_from_source(store, source, {});
}

std::optional<std::string_view> blob_content_key(const Value& value) {
  if (value.kind() != Value::Kind::kString || !blob_object_of(value.as_string())) return {};
  return std::string_view(value.as_string()).substr(0, kBlobContentKeyBytes);
}

bool has_same_content(const Value& left, const Value& right) {
  const auto key = blob_content_key(left);
  return key ? key == blob_content_key(right) : left == right;
}

}  // namespace omnigraph
