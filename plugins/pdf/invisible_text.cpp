#include "pdf/invisible_text.hpp"

#include <format>
#include <qpdf/Pl_String.hh>

#include "pdf/covering_image.hpp"
#include "pdf/objects/operations.hpp"
#include "pdf/source.hpp"

namespace midad {
namespace {

constexpr int max_form_depth = 64;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, name);
}

bool has_glyphs(const Operation& show) {
  const auto is_text = [](PdfObject object) { return object.isString() && !object.getStringValue().empty(); };
  return std::ranges::any_of(show.operands, is_text) || std::ranges::any_of(get_items(show.get_operand(0)), is_text);
}

struct GraphicsState {
  Affine matrix;
  bool is_invisible_mode = false, has_transparent_fill = false, is_fill_mode = true;
};

}  // namespace

/// One pass over one content stream.
class InvisibleTextFilter::Pass {
 public:
  Pass(InvisibleTextFilter& filter, const PdfObject& resource_owner, const GraphicsState& state, int depth)
      : filter_(filter), resource_owner_(resource_owner), state_(state), depth_(depth) {}

  /// The content before the offset `covered_end_offset` is hidden by an image.
  VisibleContent filter_content(const PdfObject& owner, size_t covered_end_offset) {
    for_each_operation(owner, [&](const Operation& operation) {
      is_covered_ = operation.begin < covered_end_offset;
      visit_operation(operation);
    });
    remove_pending_shows();
    remove_unused_state(0);
    if (!content_.had_invisible_text) {
      for (const std::string& font : removed_fonts_) keep_font(font);
    }
    if (content_.had_invisible_text || has_renamed_xobject_) content_.edited_data = apply_edits(owner);
    content_.resources = PdfObject::newDictionary(get_entries(get_entry(resource_owner_, "/Resources")));
    content_.resources.replaceKey("/Font", PdfObject::newDictionary(fonts_));
    if (needs_all_xobjects_) xobjects_.merge(get_entries(get_entry(resource_owner_, "/Resources", "/XObject")));
    content_.resources.replaceKey("/XObject", PdfObject::newDictionary(xobjects_));
    return std::move(content_);
  }

 private:
  struct Edit {
    size_t begin, end;
    std::string replacement = {};
  };
  struct StateOperation {
    Edit removal;
    std::string font;
  };
  struct SavedState {
    GraphicsState state;
    size_t begin;
  };
  struct MarkedContent {
    Edit removal;
    bool has_actual_text;
    size_t drawn_count;
  };

  PdfObject find_resource(const char* category, const std::string& name) const {
    return get_entry(resource_owner_, "/Resources", category, name);
  }

  void visit_operation(const Operation& operation) {
    const std::string& name = operation.name;
    if (is_one_of(name, {"BT", "ET", "Td", "TD", "Tm", "T*", "'", "\""})) remove_pending_shows();
    if (operation.shows_text()) {
      show_text(operation);
    } else if (name.starts_with('T')) {
      unused_state_.push_back(
          {{operation.begin, operation.end}, name == "Tf" ? get_name(operation.get_operand(0)) : ""});
      if (name != "Tr") return;
      state_.is_invisible_mode = get_number(operation.get_operand(0)) == 3;
      state_.is_fill_mode = get_number(operation.get_operand(0)) == 0;
    } else if (name == "q") {
      saved_states_.push_back({state_, operation.begin});
    } else if (name == "Q" && !saved_states_.empty()) {
      state_ = saved_states_.back().state;
      remove_unused_state(saved_states_.back().begin);
      saved_states_.pop_back();
    } else if (name == "cm") {
      concatenate_matrix(PdfObject::newArray(operation.operands));
    } else if (name == "gs") {
      PdfObject alpha = get_entry(find_resource("/ExtGState", get_name(operation.get_operand(0))), "/ca");
      if (alpha.isNumber()) state_.has_transparent_fill = alpha.getNumericValue() == 0;
    } else if (name == "Do") {
      draw_xobject(operation);
    } else if (name == "BDC" || name == "BMC") {
      marks_.push_back({{operation.begin, operation.end},
                        get_entry(operation.get_operand(1), "/ActualText").isString(),
                        drawn_count_});
    } else if (name == "EMC" && !marks_.empty()) {
      // Some viewers extract an /ActualText that has no content left.
      if (marks_.back().has_actual_text && marks_.back().drawn_count == drawn_count_)
        edits_.insert(edits_.end(), {marks_.back().removal, {operation.begin, operation.end}});
      marks_.pop_back();
    } else if (operation.paints_path() || name == "sh" || name == "EI") {
      content_.has_graphics = true;
      ++drawn_count_;
    }
  }

  void concatenate_matrix(PdfObject matrix) {
    if (matrix.isMatrix()) state_.matrix = state_.matrix.after(to_affine(matrix.getArrayAsMatrix()));
  }

  void show_text(const Operation& operation) {
    if (has_glyphs(operation) && !is_covered_ && !state_.is_invisible_mode &&
        !(state_.has_transparent_fill && state_.is_fill_mode)) {
      // This text starts where the pending invisible text ends, so that must stay.
      pending_shows_.clear();
      return keep_text_state();
    }
    std::string side_effects = operation.name == "'" ? "T*" : "";
    if (operation.name == "\"") {
      side_effects =
          std::format("{} Tw {} Tc T*", operation.get_operand(0).unparse(), operation.get_operand(1).unparse());
    }
    pending_shows_.push_back({operation.begin, operation.end, side_effects});
    content_.had_invisible_text |= has_glyphs(operation);
  }

  void remove_pending_shows() { edits_.append_range(std::exchange(pending_shows_, {})); }

  /// Removes the text state operations at offsets from `begin` on, whose scope has ended without visible text.
  void remove_unused_state(size_t begin) {
    for (; !unused_state_.empty() && unused_state_.back().removal.begin >= begin; unused_state_.pop_back()) {
      edits_.push_back(unused_state_.back().removal);
      removed_fonts_.insert(unused_state_.back().font);
    }
  }

  void keep_text_state() {
    for (const StateOperation& operation : std::exchange(unused_state_, {})) keep_font(operation.font);
    content_.has_text = true;
    ++drawn_count_;
  }

  void keep_font(const std::string& name) {
    PdfObject font = find_resource("/Font", name);
    if (font.isNull()) return;
    fonts_.emplace(name, font);
    // The glyphs of such a font use the page's resources.
    needs_all_xobjects_ |= get_name(get_entry(font, "/Subtype")) == "/Type3" && get_entry(font, "/Resources").isNull();
  }

  void add_image(const DrawnImage& image) {
    DrawnImage& largest = content_.images.try_emplace(image.stream.getObjGen(), image).first->second;
    if (image.get_area() > largest.get_area()) largest = image;
  }

  void draw_xobject(const Operation& operation) {
    const std::string original_name = get_name(operation.get_operand(0));
    PdfObject xobject = find_resource("/XObject", original_name);
    if (!xobject.isStream()) return;
    if (xobject.isFormXObject()) {
      const Form& form = filter_form(xobject);
      content_.had_invisible_text |= form.content.had_invisible_text;
      content_.has_graphics |= form.content.has_graphics;
      if (form.content.has_text) keep_text_state();
      for (const auto& [id, image] : form.content.images)
        add_image({image.stream, state_.matrix.after(image.placement)});
      if (form.content.had_invisible_text && !form.content.has_text && !form.content.has_graphics &&
          form.content.images.empty())
        return edits_.push_back({operation.begin, operation.end});
      xobject = form.copy;
    } else {
      add_image({xobject, state_.matrix});
    }
    ++drawn_count_;
    // A form that is drawn in several states has a copy for each.
    std::string name = original_name;
    while (xobjects_.try_emplace(name, xobject).first->second.getObjGen() != xobject.getObjGen()) name += '_';
    if (name == original_name) return;
    has_renamed_xobject_ = true;
    edits_.push_back({operation.begin, operation.end, PdfObject::newName(name).unparse() + " Do"});
  }

  const Form& filter_form(PdfObject form) {
    const PdfObject resource_owner = get_entry(form, "/Resources").isDictionary() ? form : resource_owner_;
    const bool is_transparent = state_.has_transparent_fill && state_.is_fill_mode;
    const auto key =
        std::tuple(form.getObjGen(), resource_owner.getObjGen(), state_.is_invisible_mode, is_transparent, is_covered_);
    if (const auto entry = filter_.forms_.find(key); entry != filter_.forms_.end()) return entry->second;
    if (depth_ == max_form_depth)
      throw Error(std::format("form XObjects are nested deeper than the limit of {}", max_form_depth),
                  MIDAD_LIMIT_EXCEEDED);

    Pass pass(filter_, resource_owner, {{}, state_.is_invisible_mode, is_transparent, true}, depth_ + 1);
    pass.concatenate_matrix(get_entry(form, "/Matrix"));
    Form result{form.copyStream(), pass.filter_content(form, is_covered_ ? SIZE_MAX : 0)};
    result.copy.getDict().replaceKey("/Resources", result.content.resources);
    if (const auto data = std::exchange(result.content.edited_data, {}))
      result.copy.replaceStreamData(*data, PdfObject::newNull(), PdfObject::newNull());
    return filter_.forms_.emplace(key, std::move(result)).first->second;
  }

  std::string apply_edits(const PdfObject& owner) {
    std::string original, edited;
    Pl_String sink("content", nullptr, original);
    QPDFPageObjectHelper(owner).pipeContents(&sink);
    std::ranges::sort(edits_, {}, &Edit::begin);
    size_t offset = 0;
    for (const Edit& edit : edits_) {
      edited.append(original, offset, edit.begin - offset).append(" " + edit.replacement + " ");
      offset = edit.end;
    }
    return edited.append(original, offset);
  }

  InvisibleTextFilter& filter_;
  PdfObject resource_owner_;
  GraphicsState state_;
  int depth_;
  VisibleContent content_;
  std::vector<SavedState> saved_states_;
  std::vector<MarkedContent> marks_;
  std::vector<Edit> edits_;
  std::vector<Edit> pending_shows_;           ///< Invisible text since the text position was last set.
  std::vector<StateOperation> unused_state_;  ///< Text state that no visible text has used so far.
  std::set<std::string> removed_fonts_;
  std::map<std::string, PdfObject> fonts_, xobjects_;
  size_t drawn_count_ = 0;
  bool is_covered_ = false, has_renamed_xobject_ = false, needs_all_xobjects_ = false;
};

VisibleContent InvisibleTextFilter::filter_page(const PdfObject& page) {
  VisibleContent content = Pass(*this, page, {}, 0).filter_content(page, 0);
  // Some OCR programs draw ordinary text and then the scan over it.
  const size_t covered_end_offset = content.has_text && !content.images.empty() ? find_covering_image(page) : 0;
  return covered_end_offset == 0 ? content : Pass(*this, page, {}, 0).filter_content(page, covered_end_offset);
}

}  // namespace midad
