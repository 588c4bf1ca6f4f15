#include "simulation/run.h"

#include <cstdlib>
#include <functional>
#include <utility>
#include <vector>

#include "simulation/client.h"
#include "simulation/replacement.h"
#include "simulation/workload_schema.h"

namespace omnigraph::simulation {
namespace {

using namespace std::chrono_literals;

// Some races need several rare events in a row, so some runs have little else.
enum class Focus : uint8_t { kNone, kLateRequests, kCleanups };

class Run {
 public:
  Run(uint64_t seed, bool traces, bool has_streams) : world_(seed) {
    shared_.traces = traces;
    shared_.has_streams = has_streams;
    shared_.has_secrets = seed % 7 == 3;
    shared_.has_proposals = seed % 3 == 1;
    shared_.has_migrations = world_.happens(400);
    shared_.has_seats = world_.happens(200);
    shared_.has_large_writes = world_.happens(300);
    shared_.storage.loses_pins = world_.happens(500);
    shared_.storage.bucket = std::make_shared<MemoryStore>(new_process());
    if (seed % 5 == 2) {
      shared_.fleet = std::make_unique<Fleet>(world_, traces);
    } else if (!shared_.has_seats && world_.happens(300)) {
      focus_ = world_.happens(500) ? Focus::kLateRequests : Focus::kCleanups;
      if (focus_ == Focus::kCleanups) shared_.extra_cleanups = 150;
    } else if (world_.happens(460)) {
      shared_.storage.machine = std::make_unique<Machine>(world_, shared_.storage.faults);
    }
  }

  std::optional<std::string> run() {
    in_a_new_process([&](const ProcessPtr& process) { create(process); });
    finish_phase();

    actions_left_ = 10 + world_.below(50);
    if (shared_.has_seats && !shared_.fleet && world_.happens(500)) {
      in_a_new_process([&](const ProcessPtr& process) { contest_a_slot(process); });
      finish_phase();
    }

    // Faults slow a fight over seats down, so half of those have none.
    if (!shared_.has_seats || world_.happens(500)) shared_.storage.faults = choose_faults();
    has_wrong_clocks_ = world_.happens(250);
    longest_pause_ = shared_.has_seats || world_.happens(500) ? 50ms : 3000ms;
    if (shared_.fleet) suit_a_fleet();
    for (uint64_t left = choose_worker_count(); left > 0; --left) start_worker();
    if (shared_.storage.machine) world_.spawn(nullptr, [&] { cut_power_now_and_then(); });
    finish_phase();

    shared_.storage.faults = {};
    has_wrong_clocks_ = false;
    shared_.is_calm = true;
    if (shared_.storage.machine && world_.happens(500)) cut_power();
    if (world_.happens(500)) {
      in_a_new_process([&](const ProcessPtr& process) { calmly(process, &Client::clean); });
      finish_phase();
    }
    in_a_new_process([&](const ProcessPtr& process) { calmly(process, &Client::audit); });
    finish_phase();
    return shared_.oracle.violation();
  }

 private:
  // A late append or a frozen fold matters only if no other process has overtaken it.
  uint64_t choose_worker_count() {
    const bool is_alone =
        focus_ == Focus::kLateRequests || (focus_ == Focus::kCleanups && world_.happens(500));
    return is_alone ? 1 : 2 + world_.below(3);
  }

  // Each run has only some kinds, so that no one of them hides what the others lead to.
  Faults choose_faults() {
    if (focus_ == Focus::kLateRequests) return {.lost_request = 400, .late_delivery = 900};
    if (focus_ == Focus::kCleanups) {
      return world_.happens(400) ? Faults{.freeze = 400} : Faults{.frozen_fold = 700};
    }
    const auto sometimes = [&](uint64_t most) {
      return world_.happens(500) ? world_.below(most) : 0;
    };
    return {sometimes(300), sometimes(300), sometimes(900), sometimes(30), sometimes(15),
            sometimes(40),  sometimes(150), sometimes(400), sometimes(200)};
  }

  // Servers pass nothing on until they have raced and found each other, which takes time and luck.
  void suit_a_fleet() {
    shared_.has_seats = false;
    actions_left_ += 80;
    longest_pause_ = world_.happens(500) ? 100ms : 500ms;
    Faults& faults = shared_.storage.faults;
    for (uint64_t* rate : {&faults.lost_request, &faults.lost_reply, &faults.late_delivery,
                           &faults.stall, &faults.crash, &faults.freeze}) {
      *rate /= 8;
    }
    shared_.fleet->start_faults();
    start_worker();
  }

  ProcessPtr new_process() {
    // The graph's creator may be a little ahead. The branch's time then stands still, and rivals
    // for a slot make the same commit ids.
    const bool is_ahead = shared_.has_seats && actions_left_ == 0 && !shared_.is_calm;
    Microseconds clock_error = is_ahead ? 2s : world_.up_to(200ms);
    if (has_wrong_clocks_ && world_.happens(300)) clock_error = std::chrono::years(1);
    processes_.push_back(std::make_shared<Process>(world_, clock_error));
    return processes_.back();
  }

  void in_a_new_process(std::function<void(const ProcessPtr&)> main) {
    const ProcessPtr process = new_process();
    process->spawn([process, main = std::move(main)] { main(process); });
  }

  void finish_phase() {
    if (world_.run()) return;
    // Stuck fibers cannot be unwound, so nothing after this could be trusted.
    fmt::print(stderr, "a request has hung\n");
    std::abort();
  }

  GraphOptions options_for(const ProcessPtr& process) {
    constexpr FoldPolicy kPolicies[] = {FoldPolicy::kAuto, FoldPolicy::kRandom, FoldPolicy::kRandom,
                                        FoldPolicy::kAlways};
    Machine* machine = shared_.storage.machine.get();
    WriteSize small_write = GraphOptions().small_write;
    if (shared_.has_large_writes && world_.happens(600)) small_write.rows = world_.below(2);
    return {.environment = process,
            .fold_policy = kPolicies[world_.below(std::size(kPolicies))],
            .background_maintenance = world_.happens(500),
            .small_write = small_write,
            .scheduler = process,
            .disk = machine != nullptr ? machine->disk_for(process) : nullptr};
  }

  Result<std::shared_ptr<Graph>> open(const ProcessPtr& process) {
    return Graph::open(faulty_store(shared_.storage, process), options_for(process));
  }

  void create(const ProcessPtr& process) {
    const std::string source = schema_source({}, shared_.more_types());
    const SchemaPtr schema = parse_schema(source, "schema.pg", *process).value();
    const auto graph =
        Graph::create(faulty_store(shared_.storage, process), schema, options_for(process)).value();
    shared_.oracle.saw_commit(graph->head("main").value()->commit);
  }

  void calmly(const ProcessPtr& process, void (Client::*work)()) {
    Client client(shared_, process, open(process).value());
    (client.*work)();
  }

  void contest_a_slot(const ProcessPtr& process) {
    const ProcessPtr other = new_process();
    Client rival(shared_, other, open(other).value());
    Client(shared_, process, open(process).value()).contest_a_slot(rival);
  }

  // A process with one or more clients. The last of them to stop starts its successor.
  void start_worker() {
    if (actions_left_ == 0) return;
    in_a_new_process([&](const ProcessPtr& process) {
      const auto graph = open(process);
      if (!graph) return start_worker();
      const auto clients = std::make_shared<uint64_t>(
          (shared_.has_seats || focus_ == Focus::kCleanups ? 3 : 1) + world_.below(3));
      const uint64_t lifetime = world_.happens(300) ? 1 : shared_.fleet ? 100 : 30;
      const auto member =
          shared_.fleet && lifetime > 1 ? shared_.fleet->join(process, *graph) : nullptr;
      for (uint64_t i = 0; i < *clients; ++i) {
        process->spawn([this, process, graph = *graph, member, clients, lifetime] {
          Client client(shared_, process, graph, member);
          for (uint64_t done = 0; done < lifetime && actions_left_ > 0 && process->is_alive();
               ++done) {
            --actions_left_;
            client.act();
            world_.sleep(world_.up_to(longest_pause_));
          }
          if (--*clients == 0) start_worker();
        });
      }
    });
  }

  void cut_power() {
    if (shared_.traces) fmt::print("{:>10} the power fails\n", world_.now().count());
    for (const ProcessPtr& process : processes_) process->kill();
    shared_.storage.machine->lose_power();
  }

  void cut_power_now_and_then() {
    for (uint64_t left = world_.below(4); left > 0; --left) {
      world_.sleep(world_.up_to(longest_pause_ * 3));
      cut_power();
    }
  }

  World world_;
  std::vector<ProcessPtr> processes_;
  Shared shared_;
  Focus focus_ = Focus::kNone;
  bool has_wrong_clocks_ = false;
  uint64_t actions_left_ = 0;
  Microseconds longest_pause_{0};
};

}  // namespace

std::optional<std::string> run_seed(uint64_t seed, bool traces, bool has_streams) {
  if (seed % 20 == 19) return run_replacement(seed);
  return Run(seed, traces, has_streams).run();
}

}  // namespace omnigraph::simulation
