#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/limits.h"
#include "storage/object_store.h"
#include "storage/s3/client.h"

namespace omnigraph {

// Every part but the last has this size, since R2 wants them equal.
inline constexpr size_t kUploadPartBytes = 8 * kMiB;

// One PUT.
Status put_s3_object(S3Client& client, const std::string& key, std::string_view bytes);

// One PUT for an object that fits a part. A larger one is a multipart upload, whose parts go up in
// parallel while the next is being filled. `client` must outlive the writer.
std::unique_ptr<ObjectWriter> open_s3_upload(S3Client& client, std::string key);

}  // namespace omnigraph
