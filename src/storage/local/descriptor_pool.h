#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

namespace omnigraph {

// Bounds the files that are open only because they may be wanted again. A file that the pool lets
// go of closes once its last user is done. Safe to share between threads.
class DescriptorPool : public std::enable_shared_from_this<DescriptorPool> {
 public:
  // Keeps one file open for as long as the pool has room for it. Safe to share between threads.
  class Seat {
   public:
    explicit Seat(std::shared_ptr<DescriptorPool> pool) : pool_(std::move(pool)) {}
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    std::shared_ptr<const void> get();
    void keep(std::shared_ptr<const void> file);

   private:
    friend DescriptorPool;

    std::shared_ptr<DescriptorPool> pool_;
    std::list<Seat*>::iterator place_;  // in the pool's list, while there is a file
    std::mutex mutex_;                  // changing file_ takes the pool's too, first
    std::shared_ptr<const void> file_;
    bool was_used_ = false;
  };

  explicit DescriptorPool(size_t capacity) : capacity_(capacity) {}
  // Shared by all graphs, with an eighth of the process's descriptors.
  static const std::shared_ptr<DescriptorPool>& of_process();

  // Lets go of the files that have not been used since the last call.
  void close_idle();
  // For a process that lives long: while anyone holds the result, one thread closes files within
  // seconds of their last use. An open file that another process's cleanup has removed still takes
  // up its space. The last holder joins that thread.
  [[nodiscard]] std::shared_ptr<const void> keep_closing_idle();

 private:
  // Lets go of the first seat's file, or moves the seat to the back if it has been used.
  void visit_oldest(bool spares_used);

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Seat*> seats_;
  std::weak_ptr<const void> closer_;
};

// A seat for a file of type T. get() is null if none was kept, or the pool has let go of it.
template <typename T>
class KeptOpen {
 public:
  explicit KeptOpen(std::shared_ptr<DescriptorPool> pool = DescriptorPool::of_process())
      : seat_(std::move(pool)) {}

  std::shared_ptr<const T> get() { return std::static_pointer_cast<const T>(seat_.get()); }
  void keep(std::shared_ptr<const T> file) { seat_.keep(std::move(file)); }

 private:
  DescriptorPool::Seat seat_;
};

}  // namespace omnigraph
