// The types that flow between stages. A type of your own needs a static `type` name and conversions to and from Value.
#pragma once

#include <midad/record_view.hpp>
#include <midad/tensor.hpp>

namespace midad {

/// The direction of writing. `automatic` means that it is not known, or is to be detected.
enum class Direction { ltr, rtl, automatic };
template <>
struct EnumTraits<Direction> {
  static constexpr std::array<std::string_view, 3> names{"ltr", "rtl", "auto"};
  static constexpr auto absent = Direction::automatic;
};

/// Who vouches for a text: `unchecked` is a recogniser's output, and `checked` was confirmed by a person.
enum class ReviewStatus { unknown, unchecked, checked };
template <>
struct EnumTraits<ReviewStatus> {
  static constexpr std::array<std::string_view, 3> names{"unknown", "unchecked", "checked"};
  static constexpr auto absent = ReviewStatus::unknown;
};

/// A CTC network's output for a line.
struct Scores : RecordView<Scores> {
  static constexpr auto type = "scores";
  /// A row for each frame from left to right. Column 0 is the blank, and column i + 1 is symbol i of the alphabet.
  Grid<float> log_probabilities;
  Value alphabet;  ///< A list of texts.
  bool right_to_left = false;
  std::string language;  ///< The code that the user set; empty if the decoder is to detect the language.

  Scores(Grid<float> frames, Value symbols, bool is_rtl)
      : log_probabilities(std::move(frames)), alphabet(std::move(symbols)), right_to_left(is_rtl) {}
  explicit Scores(const Value& value) : log_probabilities(value["log_probabilities"]) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("log_probabilities", &Scores::log_probabilities, required_field);
    visit("alphabet", &Scores::alphabet, required_field);
    visit("right_to_left", &Scores::right_to_left, required_field);
    visit("language", &Scores::language);
  }
};

struct Candidate : RecordView<Candidate> {
  std::string text;
  double score = 0;  ///< From 0 to 1; higher is better.

  Candidate(std::string initial_text, double initial_score) : text(std::move(initial_text)), score(initial_score) {}
  explicit Candidate(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("text", &Candidate::text, required_field);
    visit("score", &Candidate::score, required_field);
  }
};

struct Word : RecordView<Word> {
  std::string text;
  double confidence = 0;
  std::vector<int32_t> box;  ///< Left, top, right and bottom on the scan.
  Value character_boxes;     ///< A row for each code point of the text; nothing if they are not known.

  Word() = default;
  explicit Word(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("text", &Word::text, required_field);
    visit("confidence", &Word::confidence, required_field);
    visit("box", &Word::box, required_field);
    visit("character_boxes", &Word::character_boxes);
  }

  /// Empty if `box` is.
  Box get_box() const { return box.size() == 4 ? Box{box[0], box[1], box[2], box[3]} : Box(); }
  void set_box(const Box& bounds) { box = {bounds.left, bounds.top, bounds.right, bounds.bottom}; }
};

/// A line of text on a scan. A detector sets its geometry; a reader or a recogniser adds its text.
struct Line : RecordView<Line> {
  static constexpr auto type = "line";
  std::string id;
  std::string region;           ///< The id of the region that contains it.
  std::string label;            ///< Its type in a layout file, such as "heading".
  Path baseline;                ///< From left to right, as seen with the text upright.
  Path polygon;                 ///< Its outline.
  double above = 0, below = 0;  ///< The height of the text above and below the baseline.
  std::string text;             ///< In logical order.
  double confidence = 0;        ///< From 0 to 1.
  bool rejected = false;
  std::vector<Candidate> candidates;  ///< Best first.
  std::vector<Word> words;            ///< In logical order.
  std::string script, language;       ///< ISO 15924 and BCP 47 codes.
  Direction direction = Direction::automatic;
  ReviewStatus review_status = ReviewStatus::unknown;
  std::string error;  ///< Why it could not be read.

  Line() = default;
  explicit Line(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("id", &Line::id);
    visit("region", &Line::region);
    visit("label", &Line::label);
    visit("baseline", &Line::baseline);
    visit("polygon", &Line::polygon);
    visit("above", &Line::above);
    visit("below", &Line::below);
    visit("text", &Line::text);
    visit("confidence", &Line::confidence);
    visit("rejected", &Line::rejected);
    visit("candidates", &Line::candidates);
    visit("words", &Line::words);
    visit("script", &Line::script);
    visit("language", &Line::language);
    visit("direction", &Line::direction);
    visit("review_status", &Line::review_status);
    visit("error", &Line::error);
  }
};

/// The result for one word or line.
struct Reading : RecordView<Reading> {
  static constexpr auto type = "reading";
  std::string text;       ///< In logical order. A rejected reading keeps its best candidate.
  double confidence = 0;  ///< From 0 to 1.
  bool rejected = false;
  std::vector<Candidate> candidates;  ///< Best first.
  std::vector<Word> words;            ///< In logical order.
  Value place;                        ///< For a line found on a page: a `Line` with its baseline, polygon and region.
  Value fields;                       ///< For a form: a record with the reading of each field.

  Reading() = default;
  Reading(std::string initial_text, double initial_confidence)
      : text(std::move(initial_text)), confidence(initial_confidence) {}
  explicit Reading(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("text", &Reading::text, required_field);
    visit("confidence", &Reading::confidence, required_field);
    visit("rejected", &Reading::rejected, required_field);
    visit("candidates", &Reading::candidates);
    visit("words", &Reading::words);
    visit("place", &Reading::place);
    visit("fields", &Reading::fields);
  }
};

/// As the only parameter of a stage: all the inputs that the pipeline names.
template <class T>
struct Many : std::vector<T> {
  using std::vector<T>::vector;
};

/// As parameter and result of a stage: independent items that are cheaper to process together.
template <class T>
struct Batch : std::vector<T> {
  using std::vector<T>::vector;
};

}  // namespace midad
