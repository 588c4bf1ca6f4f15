#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "admin/rewrite/survey.h"
#include "base/interrupt.h"
#include "log/archive.h"

namespace omnigraph {

// One attempt to write a graph's history again without some of its data. It overwrites nothing: new
// segments, anchors and archives count only once one retention record names them, and a cleanup
// then removes the old. See "How it works" in docs/purge.md.
class HistoryRewrite {
 public:
  using HeadCheck = std::function<Status(const BranchState&)>;

  // `graph` comes from open_for_survey(). `before` is the latest record, and the cleanup that wrote
  // it must have stored its anchors.
  HistoryRewrite(std::shared_ptr<Graph> graph, RetentionPtr before, Erasure erasure,
                 Interrupt interrupt = {});

  // Comes first, and only reads. `needed` is as for read_usable_anchors().
  Status look(const std::set<CommitPosition>& needed = {});
  const Survey& survey() const { return survey_; }
  Result<bool> finds_unreadable_values();

  // Writers wait for `pause`, adjusted to its pace, before they give up on this. `describe` adds to
  // the record that puts it in force. kOverloaded if writers or a cleanup have got in first, which
  // has no effect. `check_head` sees each live branch as the pause has stopped it, and may refuse.
  Status install(Microseconds pause, const std::function<void(RetentionRecord&)>& describe,
                 const HeadCheck& check_head = {});
  std::vector<Ulid> replaced_segments() const;
  // After install(): whether some of those had search indexes.
  Result<bool> has_replaced_indexes() const;

 private:
  struct Log {
    Log(Graph& graph, BranchId id, const RetentionRecord& retention)
        : walk(graph, id, retention), written(walk.floor().slot - 1) {}

    KeptLog kept;
    LogWalk walk;
    Lineage lineage;
    Slot written;                  // how far it has been rewritten
    std::optional<uint64_t> hash;  // of that new record
    std::vector<Record> unstored;  // fewer than fill a part of the archive
  };
  struct KeptAnchor {
    CommitPosition position;
    Anchor anchor;
    Lineage lineage;
  };

  Status survey_new_entries();
  Status for_each_log(const std::function<Status(Log&)>& work);
  Status for_each_unsettled_segment(const std::function<Status(SegmentFacts&)>& work);
  Status write_what_is_surveyed();
  Status write_entries(Log& log);
  Status store_archive(Log& log);
  Status write_anchors();
  // Returns how long the last round took.
  Result<Microseconds> catch_up();
  Status fence_every_log();
  Result<RetentionRecord> finish_in_pause(const RetentionRecord& paused,
                                          const HeadCheck& check_head);
  void note_stored(std::string key);
  Failure give_up(const Error& error, uint64_t own_epoch);

  const std::shared_ptr<Graph> graph_;
  const RetentionPtr before_;
  const Erasure erasure_;
  const Interrupt interrupt_;
  const Ulid id_;
  const CellEraser eraser_;
  Survey survey_;
  std::map<BranchId, Log> logs_;
  std::vector<KeptAnchor> anchors_;
  uint64_t pause_epoch_ = 0;
  BranchId next_branch_{};
  std::mutex mutex_;
  std::vector<std::string> stored_keys_;
};

// Builds the search indexes that the heads of the live branches lack.
Status rebuild_search_indexes(Graph& graph, const Interrupt& interrupt);

}  // namespace omnigraph
