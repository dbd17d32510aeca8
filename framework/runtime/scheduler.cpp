#include "runtime/scheduler.hpp"

#include <tbb/task_arena.h>
#include <condition_variable>
#include <list>
#include <mutex>

#include "host/context.hpp"

namespace midad {
namespace {

constexpr auto cancellation_poll_interval = std::chrono::milliseconds(20);

/// One call of `process_pages`.
struct Job {
  const Pipeline& pipeline;
  std::atomic<bool> is_abandoned = false;
  size_t running_task_count = 0;
  std::condition_variable task_finished = {};
};

/// One page of a job.
struct Task {
  Job& job;
  Entry entry;
  std::shared_ptr<const PageBatch> batch = {};  ///< Set once the page has been processed.
  size_t index_in_batch = 0;
  Value error = {};  ///< A failure of the whole batch, such as a lack of memory.
};

void process_batch(const Pipeline& pipeline, PageBatch& batch, const std::vector<Task*>& tasks) {
  RunContext context(
      0,
      {.report_progress = [](double, std::string_view) {},
       .is_cancelled =
           [&] { return std::ranges::all_of(tasks, [](const Task* task) { return task->job.is_abandoned.load(); }); }});
  const RunContext::Scope scope(context);
  const Executor executor{pipeline};
  const FlowPlan plan = FlowPlan::make_complete(pipeline);
  const auto freed_slots = plan.find_last_uses(pipeline);
  batch.load_pages(executor);
  for (const Slot slot : plan.computed_slots) {
    context.throw_if_cancelled();
    executor.compute_slot(slot, batch.items);
    batch.free_slots(freed_slots[slot]);
  }
}

}  // namespace

/// `mutex` guards `queue`, and the jobs' and tasks' members that are not atomic.
struct Scheduler::State {
  explicit State(int thread_count)
      : max_pages_in_flight(static_cast<size_t>(thread_count) + 1), arena(thread_count, 0) {}

  /// Takes the oldest task, with as many later ones of the same pipeline as fit into a batch. Never waits for more.
  void run_next_batch() {
    std::unique_lock lock(mutex);
    if (queue.empty()) return;
    const Pipeline& pipeline = queue.front()->job.pipeline;
    auto batch = std::make_shared<PageBatch>();
    std::vector<Task*> tasks;
    for (auto position = queue.begin(); position != queue.end() && !batch->is_full();) {
      Task& task = **position;
      if (&task.job.pipeline != &pipeline) {
        ++position;
        continue;
      }
      task.index_in_batch = tasks.size();
      ++task.job.running_task_count;
      batch->add_entry(std::move(task.entry));
      tasks.push_back(&task);
      position = queue.erase(position);
    }
    ++batch_count;
    lock.unlock();
    const Value error = catching([&] { process_batch(pipeline, *batch, tasks); });
    lock.lock();
    for (Task* task : tasks) {
      task->batch = batch;
      task->error = error;
      --task->job.running_task_count;
      task->job.task_finished.notify_one();
    }
    batch.reset();  // Under the lock, so that the last reference is a waiting job's.
  }

  const size_t max_pages_in_flight;  ///< For each job, so that a long document does not starve other runs.
  std::mutex mutex;
  std::list<Task*> queue;
  std::atomic<uint64_t> batch_count = 0;
  tbb::task_arena arena;
};

Scheduler::Scheduler(int thread_count) : state_(std::make_shared<State>(thread_count)) {}

Scheduler::~Scheduler() = default;

uint64_t Scheduler::get_batch_count() const { return state_->batch_count; }

size_t Scheduler::get_queued_page_count() const {
  const std::lock_guard lock(state_->mutex);
  return state_->queue.size();
}

void Scheduler::process_pages(const Pipeline& pipeline, Inputs& inputs,
                              const std::function<void(const PageResult&)>& sink) {
  RunContext& context = RunContext::get_current();
  Job job{pipeline};
  std::list<Task> tasks;
  // Small images count by their bytes, so that those of one run are batched too.
  size_t byte_count = 0;
  const auto can_submit = [&] {
    return tasks.size() < state_->max_pages_in_flight ||
           (tasks.size() < state_->max_pages_in_flight * PageBatch::max_page_count &&
            byte_count < state_->max_pages_in_flight * PageBatch::max_byte_count);
  };
  try {
    for (bool has_entries = true;;) {
      while (has_entries && can_submit()) {
        auto entry = inputs.read_next_entry();
        has_entries = entry.has_value();
        if (!entry) break;
        byte_count += entry->byte_count;
        Task& task = tasks.emplace_back(job, std::move(*entry));
        const std::lock_guard lock(state_->mutex);
        state_->queue.push_back(&task);
        state_->arena.enqueue([state = state_] { state->run_next_batch(); });
      }
      if (tasks.empty()) return;
      Task& task = tasks.front();
      for (bool is_processed = false; !is_processed;) {
        context.throw_if_cancelled();
        std::unique_lock lock(state_->mutex);
        is_processed =
            job.task_finished.wait_for(lock, cancellation_poll_interval, [&] { return task.batch != nullptr; });
      }
      std::move(task.error).checked();
      const PageResult& page = task.batch->pages[task.index_in_batch];
      byte_count -= page.entry.byte_count;
      sink(page);
      tasks.pop_front();
    }
  } catch (...) {
    // Running batches still use the tasks and the readers of `inputs`.
    job.is_abandoned = true;
    std::unique_lock lock(state_->mutex);
    state_->queue.remove_if([&](const Task* task) { return &task->job == &job; });
    job.task_finished.wait(lock, [&] { return job.running_task_count == 0; });
    throw;
  }
}

}  // namespace midad
