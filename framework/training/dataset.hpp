// The labelled samples of one training, each computed up to the input of the stage that is being fitted.
#pragma once

#include <array>

#include "runtime/flow.hpp"
#include "training/sample_cache.hpp"
#include "training/teacher.hpp"
#include "training/trainer.hpp"

namespace midad {

class Dataset {
 public:
  /// `first_slot` is that of the first stage to fit, or 0 to cache only the scans.
  Dataset(const Executor& executor, Slot first_slot, const TrainingOptions& options);

  /// Reads samples into a set. Those that cannot be read or have no label are logged and skipped.
  /// `inputs` must outlive the dataset, since generated samples are rendered on demand.
  /// A teacher labels those that have no label.
  void read_samples(Inputs& inputs, midad_sample_set set, const Teacher* teacher = nullptr);
  /// Reads lines without their labels. `page_pipeline` finds them if `line_images`, the slot of their images, is not 0.
  void read_unlabelled(Inputs& inputs, const Pipeline& page_pipeline, Slot line_images);
  size_t get_unlabelled_count() const { return unlabelled_samples_.size(); }
  /// The value of `slot` for some unlabelled lines, which are augmented unless `augmentation_seed` is 0.
  std::vector<Value> predict(std::span<const size_t> indices, uint64_t augmentation_seed, Slot slot) const;
  /// Makes these unlabelled lines, by index, the training set. Each `round` augments them differently.
  void set_pseudo_labels(std::span<const std::pair<size_t, std::string>> labels, size_t round);
  /// Moves a seeded tenth of the training samples to the validation set, but never the last one of a class. Those that
  /// a teacher labelled count only if there are no others.
  void split_validation_set();
  /// Computes the inputs of the stage in `slot`, with the current state of the earlier stages.
  /// Without `needs_training_inputs`, the training samples are not updated, and only their truth stays valid.
  void prepare_samples(Slot slot, bool needs_training_inputs);

  size_t get_sample_count(midad_sample_set set) const { return sets_[set].size(); }
  /// Texts without an image. They follow the training samples, for the stages that learn from text.
  size_t get_text_count() const { return texts_.size(); }
  size_t get_failure_count() const { return failure_count_; }
  /// Changes if a label or the number of samples does.
  uint64_t get_fingerprint() const { return fingerprint_; }
  Value get_truth(int set, size_t index) const;
  /// The inputs of the prepared stage, as midad_training.inputs defines them.
  Value compute_inputs(int set, size_t index, uint32_t epoch) const;

 private:
  /// The record of midad_training.truth.
  struct Truth : RecordView<Truth> {
    std::string name, text, source;
    Value lines;
    bool is_generated = false, is_corpus = false;

    Truth() = default;
    static void visit_fields(auto&& visit) {
      visit("name", &Truth::name, required_field);
      visit("text", &Truth::text, required_field);
      visit("source", &Truth::source);
      visit("lines", &Truth::lines);
      visit("generated", &Truth::is_generated);
      visit("corpus", &Truth::is_corpus);
    }
  };
  struct Sample {
    Truth truth;
    SampleCache::Handle cache_handle;
    uint64_t seed = 0;
    const Stage* generator =
        nullptr;  ///< If set, nothing is cached, and this reader renders `description` on each access.
    Value description = {};
    bool has_teacher_label = false, is_directory_label = false;
    bool is_page_continuation = false;  ///< An unlabelled line on the same page as the previous one.
  };
  /// Throws if one directory's name would be the only text that a recogniser learns.
  void check_directory_labels(const std::vector<Sample>& samples) const;
  Item generate_item(const Sample& sample, uint64_t seed) const;
  /// Marks the slots that `slot` needs as computed, and returns those that were not.
  FlowPlan advance_to(Slot slot);
  /// Caches the item, or logs it and returns false if the prepared stage cannot use it.
  bool cache_sample(Sample& sample, Item& item);

  const Executor& executor_;
  SampleCache cache_;
  uint64_t seed_, fingerprint_ = 0;
  bool folds_conventions_;
  std::vector<bool> is_computed_, is_augmented_;
  Slot target_slot_ = 0;
  std::vector<Slot> required_slots_,
      recomputed_slots_;  ///< The slots that the prepared stage depends on, and the augmented ones.
  FlowPlan plan_;
  std::array<std::vector<Sample>, 2> sets_;
  std::vector<Sample> unlabelled_samples_;
  std::vector<Truth> texts_;
  size_t failure_count_ = 0;
};

}  // namespace midad
