#include "session/editing/editor.hpp"

#include <format>
#include <ranges>

#include "session/editing/recognition.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr int alternative_count = 7;

/// In a hidden directory, which readers skip. Each pipeline with its settings has a model of its own.
fs::path make_model_path(const Collection& collection, const EditorOptions& options) {
  const bool is_shipped = collection.get_registry().get_pipelines().contains(options.pipeline);
  const bool is_file = !is_shipped && get_file_status(options.pipeline);
  std::string name = is_shipped || is_file ? fs::path(options.pipeline).stem() : "pipeline";
  if (!is_shipped || !options.settings.empty()) {
    const uint64_t hash =
        hash_value(options.settings, is_file ? hash_file(options.pipeline) : hash_bytes(options.pipeline));
    name += std::format("-{:08x}", static_cast<uint32_t>(hash));
  }
  return collection.get_directory() / ".midad-edit" / (name + ".midad");
}

bool needs_layout(const Scan& scan) {
  const ScanFiles files = scan.get_files();
  return files.get_layout_path().empty() && !files.has_label();
}

}  // namespace

Editor::Editor(const Registry& registry, const EditorOptions& options)
    : options_(options),
      collection_(registry, options.directory, options.layout_format),
      base_session_(std::make_shared<Session>(registry, options.pipeline, options.settings)),
      model_path_(make_model_path(collection_, options)),
      session_(base_session_) {
  base_session_->get_pipeline().require_trained();
  const LineRecognizer validated(base_session_->get_pipeline());
  if (fs::exists(model_path_)) {
    session_ = std::make_shared<Session>(registry, model_path_);
    status_.model_path = model_path_;
  }
  worker_ = std::jthread([this] { run_worker(); });
}

Editor::~Editor() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  wake_up_.notify_one();
}

EditorStatus Editor::get_status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

std::shared_ptr<const Session> Editor::get_session() const {
  const std::lock_guard lock(mutex_);
  return session_;
}

void Editor::execute(const std::function<void()>& function, const std::function<bool()>& is_cancelled) const {
  RunContext context(options_.thread_count,
                     {.report_progress = [](double, std::string_view) {},
                      .is_cancelled = [&] { return is_stopping_ || (is_cancelled && is_cancelled()); }});
  context.execute(function);
}

ScanList Editor::update_scans() {
  ScanList scans = collection_.update_scans();
  enqueue_tasks(TaskKind::summarize, scans);
  enqueue_tasks(TaskKind::create_layout, scans | std::views::filter([](const auto& scan) {
                                           return needs_layout(*scan);
                                         }) | std::ranges::to<ScanList>());
  return scans;
}

void Editor::recognize_scan(Scan& scan, const std::vector<std::string>& line_ids) {
  const auto session = get_session();
  execute([&] {
    if (!scan.compute_summary()->has_layout) create_layout(collection_, session->get_pipeline(), scan);
    if (!line_ids.empty()) recognize_lines(session->get_pipeline(), scan, line_ids);
  });
}

std::vector<std::string> Editor::find_alternatives(const Scan& scan, const std::string& line_id) {
  std::unique_lock lock(mutex_);
  const auto origin = session_;
  auto session = candidate_origin_ == origin ? candidate_session_ : nullptr;
  lock.unlock();
  if (!session) {
    std::vector<std::string> settings = origin == base_session_ ? options_.settings : std::vector<std::string>();
    settings.append_range(LineRecognizer(origin->get_pipeline()).make_candidate_settings(alternative_count));
    session = std::make_shared<Session>(origin->get_registry(),
                                        origin == base_session_ ? options_.pipeline : model_path_.string(), settings);
    const std::lock_guard cache_lock(mutex_);
    candidate_origin_ = origin;
    candidate_session_ = session;
  }
  std::vector<std::string> texts;
  execute([&] {
    const LoadedLayout page(scan);
    const auto line = std::ranges::find(page.layout.lines, line_id, &EditableLine::id);
    if (line == page.layout.lines.end()) throw Error(std::format("{} has no line \"{}\"", scan.name, line_id));
    const auto index = static_cast<size_t>(line - page.layout.lines.begin());
    const std::optional<Reading> reading =
        LineRecognizer(session->get_pipeline()).read_lines(page, {&index, 1}).front();
    if (!reading) return;
    texts.push_back(reading->text);
    for (const Candidate& candidate : reading->candidates) {
      if (!std::ranges::contains(texts, candidate.text)) texts.push_back(candidate.text);
    }
  });
  return texts;
}

void Editor::start_training(double time_limit) {
  const std::lock_guard lock(mutex_);
  if (status_.is_training) throw ConflictError("A training is running already.");
  status_.is_training = true;
  status_.training_result.reset();
  status_.training_error.clear();
  is_training_cancelled_ = false;
  requested_time_limit_ = time_limit;
  wake_up_.notify_one();
}

void Editor::cancel_training() { is_training_cancelled_ = true; }

void Editor::enqueue_tasks(TaskKind kind, const ScanList& scans) {
  const std::lock_guard lock(mutex_);
  std::erase_if(tasks_, [&](const Task& task) { return task.kind == kind; });
  for (const std::shared_ptr<Scan>& scan : scans) tasks_.emplace_back(kind, scan);
  std::ranges::stable_sort(tasks_, {}, &Task::kind);
  finished_task_count_ = 0;
  wake_up_.notify_one();
}

void Editor::run_worker() {
  if (const Value error = catching([&] { execute([&] { update_scans(); }); }))
    RunContext::get_current().log(error.text());
  std::unique_lock lock(mutex_);
  for (std::optional<TaskKind> previous_kind; !is_stopping_;) {
    if (const std::optional<double> time_limit = std::exchange(requested_time_limit_, std::nullopt)) {
      lock.unlock();
      run_training(*time_limit);
      lock.lock();
    } else if (tasks_.empty()) {
      status_.job_text.clear();
      wake_up_.wait(lock);
    } else {
      const Task task = tasks_.front();
      if (std::exchange(previous_kind, task.kind) != task.kind) finished_task_count_ = 0;
      const size_t total = finished_task_count_ + std::ranges::equal_range(tasks_, task.kind, {}, &Task::kind).size();
      constexpr std::array activities{"Counting lines", "Reading scans", "Reading unchecked lines again"};
      status_.job_text =
          std::format("{}: {} of {}", activities.at(std::to_underlying(task.kind)), finished_task_count_ + 1, total);
      status_.job_fraction = static_cast<double>(finished_task_count_++) / static_cast<double>(total);
      tasks_.pop_front();
      lock.unlock();
      run_task(task);
      lock.lock();
    }
  }
}

void Editor::run_task(const Task& task) {
  Scan& scan = *task.scan;
  const Value error = catching([&] {
    if (task.kind == TaskKind::create_layout) recognize_scan(scan, {});
    const auto summary = scan.compute_summary();
    if (task.kind != TaskKind::recognize_lines || summary->ground_truth_count == summary->line_count) return;
    execute([&] { recognize_lines(get_session()->get_pipeline(), scan); });
    scan.compute_summary();
  });
  if (!error || is_stopping_) return;
  RunContext::get_current().log(std::format("midad: {}: {}", scan.name, error.text()));
  scan.set_recognition_error(std::string(error.text()));
}

void Editor::run_training(double time_limit) {
  const auto report_progress = [&](double fraction, std::string_view text) {
    const std::lock_guard lock(mutex_);
    status_.job_text = std::string("Training: ").append(text);
    status_.job_fraction = fraction;
  };
  RunContext context(options_.thread_count, {.report_progress = report_progress,
                                             .is_cancelled = [&] { return is_stopping_ || is_training_cancelled_; }});
  std::optional<FineTuningResult> result;
  std::shared_ptr<const Session> session = get_session();
  const Value error = catching([&] {
    const ScanList scans = collection_.get_scans();
    const FineTuningResult tuned = fine_tune(context, scans, *base_session_, *session, time_limit, model_path_);
    if (tuned.is_adopted) {
      session = std::make_shared<Session>(collection_.get_registry(), model_path_);
      enqueue_tasks(TaskKind::recognize_lines, scans);
    }
    result = tuned;
  });
  const std::lock_guard lock(mutex_);
  session_ = session;
  if (session != base_session_) status_.model_path = model_path_;
  status_.is_training = false;
  status_.training_result = result;
  if (error) status_.training_error = is_training_cancelled_ ? "The training was stopped." : error.text();
}

}  // namespace midad
