#pragma once

#include <memory>
#include <string>
#include <utility>

#include "storage/object_store.h"

namespace omnigraph {

// The base of a store that wraps another and changes some of its calls. Stats are the inner one's.
class ForwardingStore : public ObjectStore {
 public:
  explicit ForwardingStore(std::shared_ptr<ObjectStore> inner) : inner_(std::move(inner)) {}

  Result<std::string> read(const ReadRequest& request) final {
    return std::move(read_many({&request, 1}).front());
  }
  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override {
    return inner_->read_many(requests);
  }
  Status put(const std::string& key, std::string_view bytes) override {
    return inner_->put(key, bytes);
  }
  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    return inner_->create(key, bytes);
  }
  Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) override {
    return inner_->open_writer(key);
  }
  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    return inner_->list(prefix, visit);
  }
  Status remove(std::span<const std::string> keys) override { return inner_->remove(keys); }
  std::string location() const override { return inner_->location(); }
  std::optional<std::string> directory() const override { return inner_->directory(); }
  StoreStats& stats() override { return inner_->stats(); }

 protected:
  ObjectStore& inner() { return *inner_; }

 private:
  std::shared_ptr<ObjectStore> inner_;
};

}  // namespace omnigraph
