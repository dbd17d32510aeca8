#include "training/trainer.hpp"

#include <format>
#include <midad/random.hpp>
#include <midad/services.hpp>

#include "host/context.hpp"
#include "host/errors.hpp"
#include "host/extensions.hpp"
#include "host/stopwatch.hpp"
#include "pipeline/migration.hpp"
#include "pipeline/model.hpp"
#include "storage/files.hpp"
#include "storage/json_text.hpp"
#include "training/alignment.hpp"
#include "training/checkpoint.hpp"
#include "training/dataset.hpp"
#include "training/destination.hpp"
#include "training/plan.hpp"
#include "training/pseudo_labels.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// Under a time limit: the fraction of it for loading the inputs of `adapt`, and of a round for labelling lines.
constexpr double max_loading_fraction = 0.15, max_labelling_fraction = 0.35;

std::vector<Input> select_inputs(const std::vector<std::string>& paths, const std::vector<Input>& loaded_inputs) {
  return loaded_inputs.empty() ? make_path_inputs(paths) : loaded_inputs;
}

class Trainer {
 public:
  Trainer(Pipeline& pipeline, const TrainingOptions& options, Profile* profile)
      : pipeline_(pipeline),
        options_(options),
        slots_(options.is_adaptation ? std::vector(options.round_count, select_stage_to_adapt(pipeline))
                                     : select_stages_to_fit(pipeline, !options.validation_data.empty())),
        line_images_(find_line_images(pipeline, slots_)),
        line_view_(make_line_view(pipeline, line_images_)),
        executor_{line_view_, profile},
        dataset_(executor_, pipeline.nodes[slots_.front() - 1].needs_training_images() ? slots_.front() : 0, options),
        checkpoint_path_(get_checkpoint_path(options.model_path)),
        time_limit_(options.time_limit) {}

  size_t run_training(const Registry& registry) {
    require_existing_paths(options_.data);
    require_existing_paths(options_.validation_data);
    if (!options_.teacher_name.empty()) teacher_ = std::make_unique<Teacher>(registry, options_.teacher_name);
    if (!options_.model_path.empty()) check_destination();
    options_.is_adaptation ? read_unlabelled_data(registry) : read_data(registry);
    if (options_.is_resuming && fs::exists(checkpoint_path_))
      call_with_location(checkpoint_path_.string(), [&] { restore_checkpoint(registry); });
    RunContext::get_current().throw_if_cancelled();
    while (finished_count_ < slots_.size()) options_.is_adaptation ? run_adaptation_round() : fit_next_stage();
    RunContext::get_current().clear_progress();
    add_history();
    if (options_.model_path.empty()) return dataset_.get_failure_count();
    save_model(pipeline_, options_.model_path);
    fs::remove(OutputFile::make_partial_path(checkpoint_path_));
    fs::remove(checkpoint_path_);
    log(std::format("Wrote {} after {}.", options_.model_path.string(), format_duration(get_elapsed_seconds())));
    return dataset_.get_failure_count();
  }

 private:
  double get_elapsed_seconds() const { return resumed_seconds_ + stopwatch_.get_seconds(); }
  Node& get_current_node() const { return pipeline_.nodes[slots_[finished_count_] - 1]; }
  bool has_stage_with(midad_stage_flag flag) const { return count_stages_from(0, flag) > 0; }
  long count_stages_from(size_t first, midad_stage_flag flag) const {
    return std::ranges::count_if(std::span(slots_).subspan(first),
                                 [&](Slot slot) { return pipeline_.nodes[slot - 1].type->has(flag); });
  }

  void check_destination() const {
    std::vector<fs::path> input_files = pipeline_.files;
    if (teacher_) input_files.append_range(teacher_->get_files());
    check_training_destination(pipeline_, options_, input_files);
    if (!options_.is_resuming && fs::exists(checkpoint_path_)) {
      throw Error(checkpoint_path_.string() +
                  " holds an unfinished training. Add --resume to continue it, or delete it");
    }
  }

  void read_unlabelled_data(const Registry& registry) {
    reading_slot_ = find_line_reading(line_view_, line_images_, slots_.front());
    Inputs inputs(registry, make_path_inputs(options_.data), {.needs_whole_pages = pipeline_.is_page_pipeline});
    // If the time does not suffice for all pages, the loaded ones are spread evenly over the collection.
    size_t page_count = 0, skipped_count = 0;
    inputs.set_entry_filter([&](const Entry& entry) {
      const double deadline =
          time_limit_ * max_loading_fraction * (entry.done_fraction < 0 ? 1 : std::lerp(0.2, 1.0, entry.done_fraction));
      const bool is_before_deadline = time_limit_ == 0 || page_count == 0 || get_elapsed_seconds() < deadline;
      ++(is_before_deadline ? page_count : skipped_count);
      return is_before_deadline;
    });
    dataset_.read_unlabelled(inputs, pipeline_, line_images_);
    if (dataset_.get_unlabelled_count() == 0) throw Error("the inputs hold no line of text");
    if (skipped_count > 0) log(std::format("The time limit excludes {} images.", skipped_count));
    log(std::format("Adapting to {} lines.", dataset_.get_unlabelled_count()));
  }

  /// For a line recogniser, splits each page that has a plain transcription into lines.
  DocumentTransform make_document_transform(const Registry& registry) {
    const auto is_recognizer = [](const Node& node) { return node.output.base == Scores::type; };
    if (line_view_.is_page_pipeline || std::ranges::none_of(pipeline_.nodes, is_recognizer)) return {};
    return std::bind_front(&TranscriptionAligner::split_document, &aligner_.emplace(registry, pipeline_));
  }

  void read_data(const Registry& registry) {
    const DocumentTransform transform_document = make_document_transform(registry);
    training_inputs_.emplace(registry, select_inputs(options_.data, options_.loaded_data),
                             InputOptions{.needs_labels = true,
                                          .needs_whole_pages = line_view_.is_page_pipeline,
                                          .is_training = true,
                                          .allows_directory_labels = !teacher_,
                                          .transform_document = transform_document});
    dataset_.read_samples(*training_inputs_, MIDAD_TRAINING_SET, teacher_.get());
    if (aligner_) aligner_->log_summary();
    if (!options_.data.empty() && dataset_.get_sample_count(MIDAD_TRAINING_SET) + dataset_.get_text_count() == 0)
      throw Error("the data holds no labelled sample");
    if (!options_.validation_data.empty()) {
      Inputs validation(registry, select_inputs(options_.validation_data, options_.loaded_validation_data),
                        {.needs_labels = true,
                         .needs_whole_pages = line_view_.is_page_pipeline,
                         .transform_document = transform_document});
      dataset_.read_samples(validation, MIDAD_VALIDATION_SET);
      if (aligner_) aligner_->log_summary();
      if (dataset_.get_sample_count(MIDAD_VALIDATION_SET) == 0)
        throw Error("the validation data holds no labelled sample");
    } else if (has_stage_with(MIDAD_USES_VALIDATION)) {
      dataset_.split_validation_set();
    }
    drop_stages_without_data(registry);
    const std::string texts =
        dataset_.get_text_count() > 0 ? std::format(" and {} texts", dataset_.get_text_count()) : "";
    log(std::format("Training on {} samples{}, and validating on {}.", dataset_.get_sample_count(MIDAD_TRAINING_SET),
                    texts, dataset_.get_sample_count(MIDAD_VALIDATION_SET)));
  }

  size_t count_samples(const Node& node) const {
    return dataset_.get_sample_count(MIDAD_TRAINING_SET) +
           (node.type->has(MIDAD_LEARNS_TEXT) ? dataset_.get_text_count() : 0);
  }

  /// Text alone trains only language models, and validation data alone only calibrates.
  void drop_stages_without_data(const Registry& registry) {
    if (dataset_.get_text_count() > 0 && !has_stage_with(MIDAD_LEARNS_TEXT)) {
      const StageType* decoder =
          registry.find_stage_if([](const StageType& type) { return type.has(MIDAD_LEARNS_TEXT); });
      throw Error(std::format("no stage of {} learns from text alone{}", pipeline_.name,
                              decoder ? "; add --set decoder=" + decoder->name : ""));
    }
    std::erase_if(slots_, [&](Slot slot) {
      const Node& node = pipeline_.nodes[slot - 1];
      if (node.type->has(MIDAD_CALIBRATES)) return node.state && dataset_.get_sample_count(MIDAD_VALIDATION_SET) == 0;
      if (count_samples(node) == 0 && node.is_untrained())
        throw Error(node.location + ": it needs labelled images as DATA");
      return count_samples(node) == 0;
    });
    if (slots_.empty())
      throw Error(options_.validation_data.empty()
                      ? "give DATA to train on, or --val to calibrate on"
                      : "no stage of " + pipeline_.name + " calibrates; give DATA to train on");
  }

  /// A checkpoint can be resumed only if this and the settings are unchanged.
  std::string compute_identity() const {
    std::vector<Value> parts{std::to_string(dataset_.get_fingerprint()), std::to_string(options_.seed), slots_};
    if (options_.is_adaptation) parts.emplace_back(compute_job_id(pipeline_, options_));
    for (const Node& node : pipeline_.nodes) parts.insert(parts.end(), {node.id, node.type->name});
    return format_json(parts);
  }

  void restore_checkpoint(const Registry& registry) {
    const Value model = migrate_stages(registry, read_model(checkpoint_path_));
    const Value& checkpoint = model["checkpoint"];
    if (checkpoint["identity"].text() != compute_identity() || !has_same_stages(pipeline_, model))
      throw Error(
          "it comes from another pipeline, settings, seed or data. Repeat the first command with --resume, or delete "
          "it. If an update has changed the pipeline, name the checkpoint as PIPELINE");
    for (; finished_count_ < std::min(checkpoint["finished"].as<size_t>(), slots_.size() - 1); ++finished_count_) {
      get_current_node().state = model["stages"][get_current_node().id]["state"];
      get_current_node().stage->load(get_current_node().state);
    }
    const StageType& type = *get_current_node().type;
    resume_from_ = migrate_state(type, get_stored_version(model, type), checkpoint["state"]);
    curves_ = checkpoint["curves"].as<std::vector<Value>>();
    resumed_seconds_ = checkpoint["seconds"].number();
    if (time_limit_ == 0) time_limit_ = checkpoint["limit"].number();
    log(std::format("Resuming after {}.", format_duration(resumed_seconds_)));
  }

  void write_checkpoint(const Value& state) const {
    if (options_.model_path.empty()) return;
    Record record;
    record.set("identity", compute_identity())
        .set("finished", finished_count_)
        .set("seconds", get_elapsed_seconds())
        .set("limit", time_limit_)
        .set("pipeline", fs::path(pipeline_.name).filename().string());
    save_model(pipeline_, checkpoint_path_, record.set("curves", curves_).set("state", state));
  }

  void record_metrics(const Value& metrics) {
    std::string line = format_duration(get_elapsed_seconds());
    for (size_t i = 0; i < metrics.size(); ++i)
      line += std::format("  {} {:.4g}", metrics.name(i), metrics.items()[i].number());
    log(line);
    curves_.push_back(Record(metrics).set(
        "stage", options_.is_adaptation ? std::format("{}, round {}", get_current_node().id, finished_count_ + 1)
                                        : get_current_node().id));
  }

  Value call_teacher(const Value& inputs) const {
    return teacher_->call_stage(teacher_->find_matching_stage(*get_current_node().type), inputs);
  }

  /// The current stage's allocation of the remaining time; 0 if there is no limit.
  double get_stage_seconds() const {
    if (time_limit_ == 0) return 0;
    const auto stage_count = static_cast<double>(std::max(count_stages_from(finished_count_, MIDAD_ITERATES), 1L));
    const double reserved_seconds =
        finished_count_ + 1 < slots_.size() && !options_.is_adaptation ? std::min(time_limit_ / 20, 15.0) : 0;
    return std::max((time_limit_ - get_elapsed_seconds() - reserved_seconds) / stage_count, 1e-3);
  }

  midad_training make_services(double seconds) {
    midad_training training{};
    training.size = sizeof training;
    training.context = this;
    training.seed =
        Random(options_.seed).fork(slots_[finished_count_]).bits() + (options_.is_adaptation ? finished_count_ : 0);
    training.seconds = seconds;
    training.counts[MIDAD_TRAINING_SET] = count_samples(get_current_node());
    training.counts[MIDAD_VALIDATION_SET] = dataset_.get_sample_count(MIDAD_VALIDATION_SET);
    training.resume_from = resume_from_.raw();
    training.inputs = [](void* self, int set, size_t index, uint32_t epoch) {
      return catching([&] { return static_cast<Trainer*>(self)->dataset_.compute_inputs(set, index, epoch); }).detach();
    };
    training.truth = [](void* self, int set, size_t index) {
      return catching([&] { return static_cast<Trainer*>(self)->dataset_.get_truth(set, index); }).detach();
    };
    training.checkpoint = [](void* self, const midad_value* state) {
      return catching([&] { static_cast<Trainer*>(self)->write_checkpoint(Value::share(state)); }).detach();
    };
    // The pseudo-labels are not stored, so `adapt` resumes at the start of a round.
    if (options_.is_adaptation)
      training.checkpoint = [](void*, const midad_value*) -> const midad_value* { return nullptr; };
    training.measure = [](void* self, const midad_value* metrics) {
      const Value error = catching([&] { static_cast<Trainer*>(self)->record_metrics(Value::share(metrics)); });
      if (error) log(std::format("midad: metrics must be a record of numbers: {}", error.text()));
    };
    if (teacher_ && teacher_->find_matching_stage(*get_current_node().type) > 0) {
      training.teacher = [](void* self, const midad_value* inputs) {
        return catching([&] { return static_cast<Trainer*>(self)->call_teacher(Value::share(inputs)); }).detach();
      };
    }
    return training;
  }

  void fit_next_stage() {
    const auto needs_training_images = [&](Slot slot) { return pipeline_.nodes[slot - 1].needs_training_images(); };
    dataset_.prepare_samples(slots_[finished_count_],
                             std::ranges::any_of(std::span(slots_).subspan(finished_count_), needs_training_images));
    if (get_current_node().needs_training_images() && count_samples(get_current_node()) == 0)
      throw Error(get_current_node().location + ": no sample reaches it");
    fit_current_stage(get_stage_seconds());
  }

  /// Only the recogniser is fitted, and with no validation set: on its own labels the initial weights always score
  /// best.
  void run_adaptation_round() {
    const Stopwatch stopwatch;
    const double seconds = get_stage_seconds();
    label_lines(dataset_, reading_slot_, finished_count_, slots_.size(), seconds * max_labelling_fraction);
    if (dataset_.get_sample_count(MIDAD_TRAINING_SET) == 0) {
      throw Error(std::format("the readings agree on no line, so there is nothing to learn from{}",
                              pipeline_.is_page_pipeline ? "" : "; whole pages need a page pipeline"));
    }
    fit_current_stage(seconds > 0 ? std::max(seconds - stopwatch.get_seconds(), 1e-3) : 0);
    if (finished_count_ < slots_.size()) write_checkpoint({});
  }

  void fit_current_stage(double seconds) {
    Node& node = get_current_node();
    const Stopwatch stopwatch;
    call_with_location(node.location, [&] { node.stage->fit(make_services(seconds)); });
    if (executor_.profile) executor_.profile->add_fit(slots_[finished_count_], stopwatch.get_seconds());
    resume_from_ = {};
    if (cancelled()) {
      if (fs::exists(checkpoint_path_)) log("Stopped. Repeat the command with --resume to continue.");
      RunContext::get_current().throw_if_cancelled();
    }
    node.state = call_with_location(node.location, [&] { return node.stage->save(); });
    ++finished_count_;
  }

  void add_history() {
    auto history = pipeline_.history.as<std::vector<Value>>();
    Record record;
    record.set("pipeline", fs::path(pipeline_.name).filename().string())
        .set("job", compute_job_id(pipeline_, options_))
        .set("seed", std::to_string(options_.seed));
    record.set("samples", dataset_.get_sample_count(MIDAD_TRAINING_SET))
        .set("validation_samples", dataset_.get_sample_count(MIDAD_VALIDATION_SET));
    if (teacher_) record.set("teacher", true);
    if (options_.is_adaptation) record.set("adaptation_rounds", slots_.size());
    history.push_back(record.set("curves", curves_));
    pipeline_.history = history;
  }

  const Stopwatch stopwatch_;
  Pipeline& pipeline_;
  const TrainingOptions& options_;
  std::vector<Slot> slots_;
  const Slot line_images_;
  Slot reading_slot_ = 0;  ///< The source of pseudo-labels.
  const Pipeline line_view_;
  const Executor executor_;
  std::optional<TranscriptionAligner> aligner_;
  std::optional<Inputs> training_inputs_;
  std::unique_ptr<Teacher> teacher_;
  Dataset dataset_;
  const fs::path checkpoint_path_;
  double time_limit_, resumed_seconds_ = 0;
  size_t finished_count_ = 0;
  Value resume_from_;
  std::vector<Value> curves_;
};

}  // namespace

size_t train_pipeline(const Registry& registry, Pipeline& pipeline, const TrainingOptions& options, Profile* profile) {
  // A profile has no row for an added stage.
  if (options.data.empty() && !options.validation_data.empty() && append_calibration(registry, pipeline))
    profile = nullptr;
  return Trainer(pipeline, options, profile).run_training(registry);
}

}  // namespace midad
