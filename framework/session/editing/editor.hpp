// The state behind `midad edit`: a collection, the model that reads it, and the jobs in the background.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "session/editing/fine_tuning.hpp"

namespace midad {

struct EditorOptions {
  std::filesystem::path directory;
  std::string pipeline;
  std::vector<std::string> settings;
  std::string layout_format;  ///< See Collection.
  int thread_count = 0;
};

struct EditorStatus {
  std::string job_text;  ///< Empty if no job is running.
  double job_fraction = -1;
  bool is_training = false;
  std::optional<FineTuningResult> training_result;  ///< Of the last training, if it succeeded.
  std::string training_error;
  std::filesystem::path model_path;  ///< Empty unless a fine-tuned model is in use.
};

/// All members are thread-safe.
class Editor {
 public:
  /// Continues with the model that an earlier training of this pipeline has left in the directory.
  Editor(const Registry& registry, const EditorOptions& options);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  /// Cancels the running job.
  ~Editor();

  Collection& get_collection() { return collection_; }
  EditorStatus get_status() const;
  /// Calls `function` within the thread budget. Its run is cancelled by the optional `is_cancelled`.
  void execute(const std::function<void()>& function, const std::function<bool()>& is_cancelled = {}) const;

  /// Lists the directory, and starts reading the scans that have neither a layout nor a label.
  ScanList update_scans();
  /// Reads a scan without a layout, and then the lines `line_ids` if they are unchecked.
  void recognize_scan(Scan& scan, const std::vector<std::string>& line_ids);
  /// The best first.
  std::vector<std::string> find_alternatives(const Scan& scan, const std::string& line_id);

  /// If the new model is adopted, the unchecked lines are read again. Throws ConflictError during a training.
  void start_training(double time_limit);
  void cancel_training();

 private:
  enum class TaskKind { summarize, create_layout, recognize_lines };
  struct Task {
    TaskKind kind;
    std::shared_ptr<Scan> scan;
  };

  std::shared_ptr<const Session> get_session() const;
  /// Replaces the queued tasks of that kind.
  void enqueue_tasks(TaskKind kind, const ScanList& scans);
  void run_worker();
  void run_task(const Task& task);
  void run_training(double time_limit);

  const EditorOptions options_;
  Collection collection_;
  const std::shared_ptr<const Session> base_session_;
  const std::filesystem::path model_path_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Session> session_;
  std::shared_ptr<const Session> candidate_session_, candidate_origin_;  ///< `candidate_origin_` with more candidates.
  EditorStatus status_;
  std::optional<double> requested_time_limit_;
  std::deque<Task> tasks_;
  size_t finished_task_count_ = 0;
  std::condition_variable wake_up_;
  std::atomic<bool> is_stopping_ = false, is_training_cancelled_ = false;
  std::jthread worker_;
};

}  // namespace midad
