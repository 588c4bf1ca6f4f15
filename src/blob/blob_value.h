#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "blob/blob_object.h"
#include "segment/segment_store.h"
#include "value/value.h"

// Between a Blob as users give it (bytes, "base64:…" or an external URI) and the reference that a
// row holds. All of it is safe from any thread.
namespace omnigraph {

// A reference, decoded. It points into the bytes that it came from.
struct Blob {
  std::optional<std::string_view> external_uri;
  std::optional<BlobObject> object;
  std::string_view inline_content;  // if it has neither

  static Result<Blob> decode(std::string_view reference);

  // These are for a Blob that is not external.
  uint64_t size() const { return object ? object->size : inline_content.size(); }
  // Strong, in quotes, and the same for the same content.
  std::string etag() const;
  // The URI, or "base64:…". Not for an object.
  std::string text() const;
  Status read(ObjectStore& store, ByteRange range, ByteSink& out, const Interrupt& interrupt) const;
};

// Both store large content as an object. kInvalidInput names only the cause.
Result<Value> blob_from_text(SegmentStore& store, std::string_view text);
Result<Value> blob_from_source(SegmentStore& store, ByteSource& source, const Interrupt& interrupt);
Failure invalid_blob_base64();

Result<std::string> blob_to_text(SegmentStore& store, std::string_view reference);

// A list of changes has references of its own, which need no storage and which no row may hold.
// Content of up to 1 MiB is inline, and of larger content only the size and the digest count.
Result<Value> listed_blob(SegmentStore& store, const Value& reference);
// From "base64:…" or a URI, and from what is listed of large content.
Result<Value> listed_blob_from_text(std::string_view text);
Value listed_blob_from_etag(uint64_t size, std::string_view etag);
// The reference for a row. `listed` must be external or have its content inline.
Result<Value> store_listed_blob(SegmentStore& store, Value listed);

// The object that a Blob's reference names, if any.
std::optional<BlobObject> blob_object_of(std::string_view reference);

// Equal content may lie in two objects. These take a value of any property, and see past that.
// The first gives the part of a reference to an object that depends on the content alone.
std::optional<std::string_view> blob_content_key(const Value& value);
bool has_same_content(const Value& left, const Value& right);

}  // namespace omnigraph
