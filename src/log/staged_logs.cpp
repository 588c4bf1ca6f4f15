#include "log/staged_logs.h"

#include <string>
#include <utility>
#include <vector>

#include "log/layout.h"
#include "storage/forwarding_store.h"

namespace omnigraph {
namespace {

bool is_staged(std::string_view key) {
  return key == kStampKey || key == kUnfinishedKey || log_of_key(key);
}

std::string stored_key(const std::string& key) {
  return is_staged(key) ? std::string(kStagedPrefix) + key : key;
}

class StagedLogs final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override {
    std::vector<ReadRequest> stored(requests.begin(), requests.end());
    for (ReadRequest& request : stored) request.key = stored_key(request.key);
    return inner().read_many(stored);
  }
  Status put(const std::string& key, std::string_view bytes) override {
    return inner().put(stored_key(key), bytes);
  }
  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    return inner().create(stored_key(key), bytes);
  }
  Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) override {
    return inner().open_writer(stored_key(key));
  }

  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    OG_TRY(inner().list(prefix, [&](const ObjectInfo& object) {
      const bool is_hidden = is_staged(object.key) || object.key.starts_with(kStagedPrefix);
      return is_hidden ? Status() : visit(object);
    }));
    return inner().list(std::string(kStagedPrefix) + prefix, [&](ObjectInfo object) {
      object.key.erase(0, kStagedPrefix.size());
      return visit(object);
    });
  }

  Status remove(std::span<const std::string> keys) override {
    std::vector<std::string> stored;
    for (const std::string& key : keys) stored.push_back(stored_key(key));
    return inner().remove(stored);
  }

  // Where the logs' files are.
  std::optional<std::string> directory() const override {
    const auto root = ForwardingStore::directory();
    if (!root) return std::nullopt;
    return fmt::format("{}/{}", *root, kStagedPrefix.substr(0, kStagedPrefix.size() - 1));
  }
};

}  // namespace

std::shared_ptr<ObjectStore> with_staged_logs(std::shared_ptr<ObjectStore> store) {
  return std::make_shared<StagedLogs>(std::move(store));
}

}  // namespace omnigraph
