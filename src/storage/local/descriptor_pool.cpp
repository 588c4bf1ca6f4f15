#include "storage/local/descriptor_pool.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <stop_token>
#include <thread>

namespace omnigraph {
namespace {

// A server's connections may take three quarters, and files in use need the rest.
size_t descriptors_to_keep() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 8, 4, 16384);
}

}  // namespace

DescriptorPool::Seat::~Seat() {
  const std::lock_guard lock(pool_->mutex_);
  if (file_) pool_->seats_.erase(place_);
}

std::shared_ptr<const void> DescriptorPool::Seat::get() {
  const std::lock_guard lock(mutex_);
  was_used_ = true;
  return file_;
}

void DescriptorPool::Seat::keep(std::shared_ptr<const void> file) {
  if (!file || get() == file) return;
  std::list<Seat*>& seats = pool_->seats_;
  const std::lock_guard pool_lock(pool_->mutex_);
  if (const std::lock_guard lock(mutex_); file_) {
    file_.swap(file);
  } else {
    // First, since it can run out of memory.
    place_ = seats.insert(seats.end(), this);
    file_ = std::move(file);
  }
  // Each seat gets one second chance, however busy they all are.
  for (size_t chances = seats.size(); seats.size() > pool_->capacity_;) {
    pool_->visit_oldest(chances > 0);
    if (chances > 0) --chances;
  }
}

const std::shared_ptr<DescriptorPool>& DescriptorPool::of_process() {
  static auto pool = std::make_shared<DescriptorPool>(descriptors_to_keep());
  // In a forked child, threads that are gone may hold the locks of the parent's pool and its seats.
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] {
    std::construct_at(&pool, std::make_shared<DescriptorPool>(descriptors_to_keep()));
  });
  return pool;
}

void DescriptorPool::close_idle() {
  const std::lock_guard lock(mutex_);
  for (size_t left = seats_.size(); left > 0; --left) visit_oldest(true);
}

std::shared_ptr<const void> DescriptorPool::keep_closing_idle() {
  const std::lock_guard lock(mutex_);
  if (std::shared_ptr<const void> running = closer_.lock()) return running;
  auto closer =
      std::make_shared<std::jthread>([pool = shared_from_this()](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock sleeping(mutex);
        std::condition_variable_any stopped;
        while (!stopped.wait_for(sleeping, stop, std::chrono::seconds(1),
                                 [&] { return stop.stop_requested(); })) {
          pool->close_idle();
        }
      });
  closer_ = closer;
  return closer;
}

void DescriptorPool::visit_oldest(bool spares_used) {
  Seat& seat = *seats_.front();
  const std::lock_guard lock(seat.mutex_);
  if (std::exchange(seat.was_used_, false) && spares_used) {
    seats_.splice(seats_.end(), seats_, seats_.begin());
  } else {
    seat.file_.reset();
    seats_.pop_front();
  }
}

}  // namespace omnigraph
