#include "transfer/replica/carried_blobs.h"

#include "base/strings.h"
#include "blob/blob_value.h"

namespace omnigraph {

Status CarriedBlobs::receive(ByteSource& content, const std::string& etag) {
  Value reference = OG_TRY(blob_from_source(graph_.segments(), content, {}));
  const Blob blob = OG_TRY(Blob::decode(reference.as_string()));
  // The feed lists a small Blob in its change. Here it would stay in memory, uncounted.
  if (!blob.object || blob.etag() != etag) {
    return fail(Reason::kInvalidInput, "the pieces of {} are not a large Blob with that ETag",
                in_quotes(etag));
  }
  by_digest_.insert_or_assign(blob.object->digest, std::move(reference));
  return {};
}

Value CarriedBlobs::find(const Value& listed) const {
  const auto found = by_digest_.find(blob_object_of(listed.as_string())->digest);
  return found != by_digest_.end() ? found->second : Value();
}

}  // namespace omnigraph
