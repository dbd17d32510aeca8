// Processes the pages of concurrent runs on one thread budget, and batches small images across them.
#pragma once

#include <memory>

#include "runtime/flow.hpp"

namespace midad {

class Scheduler {
 public:
  explicit Scheduler(int thread_count);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  /// No call of `process_pages` may be in progress.
  ~Scheduler();

  /// As `run_flow_graph` with a complete plan, but `inputs` and `sink` are called on this thread, which otherwise
  /// waits. Thread-safe. The stages log to the scheduler's context, since one call may serve several runs.
  void process_pages(const Pipeline& pipeline, Inputs& inputs, const std::function<void(const PageResult&)>& sink);

  uint64_t get_batch_count() const;
  size_t get_queued_page_count() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace midad
