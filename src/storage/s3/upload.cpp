#include "storage/s3/upload.h"

#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "storage/s3/xml.h"

namespace omnigraph {
namespace {

constexpr size_t kMaxUploadParts = 10'000;
constexpr size_t kPartsInFlight = 6;
constexpr const char* kUploadMarkHeader = "x-amz-meta-upload";

S3Request write_request(std::string method, const std::string& key) {
  return {.action = "write", .counter = &StoreStats::puts, .method = std::move(method), .key = key};
}

class S3Upload final : public ObjectWriter {
 public:
  S3Upload(S3Client& client, std::string key) : client_(&client), key_(std::move(key)) {}

  ~S3Upload() override {
    for (const std::future<S3Result>& part : in_flight_) part.wait();
    // Parts are billed until their upload is aborted.
    if (upload_id_) std::ignore = client_->call(upload_request("DELETE"));
  }

  Status append(std::string_view bytes) override {
    while (status_ && !bytes.empty()) {
      if (part_.size() == kUploadPartBytes) status_ = send_part();
      const std::string_view piece = bytes.substr(0, kUploadPartBytes - part_.size());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
    return status_;
  }

  Status finish() override {
    OG_TRY(status_);
    if (!upload_id_) return put_s3_object(*client_, key_, part_);
    OG_TRY(send_part());
    while (!in_flight_.empty()) OG_TRY(await_oldest_part());
    OG_TRY(complete());
    upload_id_.reset();
    return {};
  }

 private:
  S3Request upload_request(std::string method) const {
    S3Request request = write_request(std::move(method), key_);
    request.query = {{"uploadId", *upload_id_}};
    return request;
  }

  Status begin() {
    mark_ = client_->environment().new_ulid().text();
    S3Request request = write_request("POST", key_);
    request.query = {{"uploads", ""}};
    request.headers = {{kUploadMarkHeader, mark_}};
    request.accept = [&](const HttpResponse& reply) {
      upload_id_ = parse_upload_id(reply.body);
      return upload_id_.has_value();
    };
    if (const S3Result result = client_->call(request); !result)
      return Failure(result.error().error);
    return {};
  }

  Status send_part() {
    if (!upload_id_) OG_TRY(begin());
    if (in_flight_.size() == kPartsInFlight) OG_TRY(await_oldest_part());
    const size_t number = etags_.size() + in_flight_.size() + 1;
    if (number > kMaxUploadParts) {
      return over_limit("object bytes", kMaxUploadParts * kUploadPartBytes,
                        kMaxUploadParts * kUploadPartBytes + part_.size());
    }
    S3Request request = upload_request("PUT");
    request.query["partNumber"] = std::to_string(number);
    request.accept = [](const HttpResponse& reply) { return reply.header("ETag").has_value(); };
    const auto upload = std::make_shared<std::packaged_task<S3Result()>>(
        [client = client_, request = std::move(request),
         body = std::exchange(part_, {})]() mutable {
          const std::string part = std::move(body);  // freed once it is sent
          request.body = part;
          return client->call(request);
        });
    in_flight_.push_back(upload->get_future());
    if (!client_->environment().threads().spawn([upload] { (*upload)(); })) (*upload)();
    return {};
  }

  Status await_oldest_part() {
    std::future<S3Result> oldest = std::move(in_flight_.front());
    in_flight_.pop_front();
    const S3Result result = oldest.get();
    if (!result) return Failure(result.error().error);
    etags_.emplace_back(*result->header("ETag"));
    return {};
  }

  Status complete() {
    const std::string body = completion_xml(etags_);
    S3Request request = upload_request("POST");
    request.body = body;
    request.slow = true;
    request.accept = [](const HttpResponse& reply) { return is_upload_completion(reply.body); };
    const S3Result result = client_->call(request);
    // After a lost reply, the repeated request finds the upload gone.
    if (result || is_completed()) return {};
    return Failure(result.error().error);
  }

  bool is_completed() {
    const S3Result head = client_->call({.action = "read", .method = "HEAD", .key = key_});
    return head && head->header(kUploadMarkHeader) == mark_;
  }

  S3Client* client_;
  std::string key_;
  std::string mark_;  // tells our object from an earlier one of the same key
  std::optional<std::string> upload_id_;
  std::string part_;
  std::deque<std::future<S3Result>> in_flight_;
  std::vector<std::string> etags_;
  Status status_;  // a failure is final: a part is missing
};

}  // namespace

Status put_s3_object(S3Client& client, const std::string& key, std::string_view bytes) {
  S3Request request = write_request("PUT", key);
  request.body = bytes;
  if (const S3Result result = client.call(request); !result) return Failure(result.error().error);
  return {};
}

std::unique_ptr<ObjectWriter> open_s3_upload(S3Client& client, std::string key) {
  return std::make_unique<S3Upload>(client, std::move(key));
}

}  // namespace omnigraph
