#pragma once

#include <memory>
#include <string>

#include "base/environment.h"
#include "storage/object_store.h"

namespace omnigraph {

// An object store in memory, for tests and simulations. Lists in key order.
class MemoryStore : public ObjectStore {
 public:
  // A new, empty bucket. Modification times are the environment's wall time.
  explicit MemoryStore(std::shared_ptr<Environment> environment);

  // The same objects with stats of their own, as another process would see them.
  std::shared_ptr<MemoryStore> another_handle() const;

  Result<std::string> read(const ReadRequest& request) override;
  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override;
  Status put(const std::string& key, std::string_view bytes) override;
  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override;
  Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) override;
  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override;
  Status remove(std::span<const std::string> keys) override;
  std::string location() const override { return "memory:"; }

 private:
  struct Bucket;

  Result<std::string> look_up(const ReadRequest& request);
  // Whether the bytes were stored.
  Result<bool> store(const std::string& key, std::string_view bytes, bool replace);

  std::shared_ptr<Environment> environment_;
  std::shared_ptr<Bucket> bucket_;
};

// A writer that gathers the object in memory and then calls store.put(). `store` must outlive it.
std::unique_ptr<ObjectWriter> buffering_writer(ObjectStore& store, std::string key);

}  // namespace omnigraph
