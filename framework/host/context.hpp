// The log, progress, cancellation and thread budget of one run. The services of midad_host resolve to the context that
// is current on the calling thread.
#pragma once

#include <atomic>
#include <functional>
#include <midad/value.hpp>

namespace midad {

class RunContext {
 public:
  /// Any thread may call these, also concurrently, and they must not throw. An empty `log` or `report_progress` writes
  /// to standard error.
  struct Callbacks {
    std::function<void(std::string_view message)> log = {};
    /// `fraction` is negative if the total is unknown. Called at every step, so it must be cheap.
    std::function<void(double fraction, std::string_view status)> report_progress = {};
    /// Polled; returning true has the effect of `cancel`.
    std::function<bool()> is_cancelled = {};
  };

  /// Makes a context current on this thread for its own lifetime.
  class Scope {
   public:
    explicit Scope(RunContext& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    RunContext* previous_;
  };

  /// A `thread_count` of 0 means one thread for each core.
  explicit RunContext(int thread_count = 0) : RunContext(thread_count, Callbacks()) {}
  RunContext(int thread_count, Callbacks callbacks);
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;

  /// Outside any run: a context that writes to standard error.
  static RunContext& get_current();

  /// Calls `function` on this thread, with this context current and within its thread budget.
  void execute(const std::function<void()>& function);

  void log(std::string_view message) const;
  void report_progress(double fraction, std::string_view status) const;
  /// Erases the progress bar, if progress goes to the terminal.
  void clear_progress() const;

  /// Safe on any thread.
  void cancel() { is_cancelled_ = true; }
  bool is_cancelled();
  /// Throws an Error with the code MIDAD_CANCELLED.
  void throw_if_cancelled();

  int get_thread_count() const { return thread_count_; }
  const midad_context& get_abi_table() const { return abi_table_; }

 private:
  int thread_count_;
  Callbacks callbacks_;
  std::atomic<bool> is_cancelled_ = false;
  midad_context abi_table_;
};

}  // namespace midad
