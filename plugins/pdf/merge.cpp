#include "pdf/merge.hpp"

#include <cmath>
#include <format>
#include <qpdf/QPDFAcroFormDocumentHelper.hh>
#include <qpdf/QPDFEmbeddedFileDocumentHelper.hh>
#include <qpdf/QPDFOutlineDocumentHelper.hh>
#include <qpdf/QPDFPageLabelDocumentHelper.hh>
#include <ranges>

namespace midad {
namespace {

/// Viewers ignore a malformed tree of labels, destinations or fields, so it does not fail the whole output.
void ignore_malformed_tree(const std::function<void()>& use_tree) {
  try {
    use_tree();
  } catch (const QPDFExc& error) {
    if (error.getErrorCode() != qpdf_e_damaged_pdf && error.getErrorCode() != qpdf_e_object) throw;
  }
}

class Merger {
 public:
  Merger(QPDF& target, QPDF& source) : target_(target), source_(source), destinations_(source) {}

  void merge_document() {
    ignore_malformed_tree([this] { merge_labels(); });
    // qpdf replaces a reference to a page that is not yet copied with null, so annotations follow all pages.
    std::vector<std::pair<PdfObject, PdfObject>> annotations_by_page;
    for (PdfObject page : source_.getAllPages()) {
      const PdfObject annotations = get_entry(page, "/Annots");
      for (const char* key : {"/Annots", "/B", "/StructParents"}) page.removeKey(key);
      annotations_by_page.emplace_back(copy_object(page), annotations);
      target_.addPage(annotations_by_page.back().first, false);
      for (const PdfObject& annotation : get_items(annotations)) resolve_destination(annotation);
    }
    ignore_malformed_tree([this] { merge_form(); });
    for (auto& [page, annotations] : annotations_by_page) page.replaceKey("/Annots", copy_object(annotations));
    merge_outlines();
    merge_attachments();
    merge_layers();
  }

 private:
  PdfObject copy_object(PdfObject object) {
    if (object.isNull()) return PdfObject::newNull();
    return target_.copyForeignObject(object.isIndirect() ? object : source_.makeIndirectObject(object.shallowCopy()));
  }

  /// Two documents may use the same names, so a named destination becomes an explicit one.
  void resolve_destination(const PdfObject& item) {
    const bool has_action = get_name(get_entry(item, "/A", "/S")) == "/GoTo";
    PdfObject owner = has_action ? get_entry(item, "/A") : item;
    const std::string key = has_action ? "/D" : "/Dest";
    PdfObject destination = PdfObject::newNull();
    ignore_malformed_tree([&] { destination = destinations_.resolveNamedDest(get_entry(owner, key)); });
    if (destination.isDictionary()) destination = get_entry(destination, "/D");
    if (destination.isArray()) owner.replaceKey(key, destination);
  }

  void merge_labels() {
    QPDFPageLabelDocumentHelper labels(source_);
    PdfObject tree = get_entry(target_.getRoot(), "/PageLabels");
    if (!labels.hasPageLabels() && !tree.isDictionary()) return;
    const auto offset = std::ssize(target_.getAllPages());
    const auto make_decimal_label = [](ptrdiff_t index) {
      return PdfObject::parse(std::format("<< /S /D /St {} >>", index + 1));
    };
    if (!tree.isDictionary()) {
      tree = QPDFNumberTreeObjectHelper::newEmpty(target_).getObjectHandle();
      target_.getRoot().replaceKey("/PageLabels", tree);
      QPDFNumberTreeObjectHelper(tree, target_).insert(0, make_decimal_label(0));
    }
    QPDFNumberTreeObjectHelper merged(tree, target_);
    merged.insert(offset, make_decimal_label(offset));
    std::vector<PdfObject> ranges;
    if (labels.hasPageLabels()) labels.getLabelsForPageRange(0, std::ssize(source_.getAllPages()) - 1, offset, ranges);
    for (size_t i = 0; i + 1 < ranges.size(); i += 2)
      merged.insert(ranges[i].getIntValue(), copy_object(ranges[i + 1]));
  }

  void merge_form() {
    PdfObject form = get_entry(source_.getRoot(), "/AcroForm");
    if (!form.isDictionary()) return;
    form = copy_object(form);
    PdfObject merged = get_entry(target_.getRoot(), "/AcroForm");
    if (!merged.isDictionary()) return target_.getRoot().replaceKey("/AcroForm", form);
    get_or_create_dictionary(merged, "/DR").mergeResources(get_entry(form, "/DR"));
    if (is_true(get_entry(form, "/NeedAppearances"))) merged.replaceKey("/NeedAppearances", PdfObject::newBool(true));
    QPDFAcroFormDocumentHelper(target_).addAndRenameFormFields(get_items(get_entry(form, "/Fields")));
  }

  /// Copies the children of `parent` one by one: qpdf would recurse along the whole list.
  void copy_outline_children(const PdfObject& parent, PdfObject new_parent, int depth) {
    constexpr int max_depth = 64;
    for (PdfObject item = get_entry(parent, "/First");
         depth < max_depth && item.isDictionary() && visited_outlines_.insert(item.getObjGen()).second;
         item = get_entry(item, "/Next")) {
      resolve_destination(item);
      PdfObject detached = PdfObject::newDictionary();
      for (const char* key : {"/Title", "/Dest", "/A", "/C", "/F", "/Count"})
        detached.replaceKey(key, get_entry(item, key));
      PdfObject copy = copy_object(detached), previous = get_entry(new_parent, "/Last");
      copy.replaceKey("/Parent", new_parent);
      copy.replaceKey("/Prev", previous);
      previous.isDictionary() ? previous.replaceKey("/Next", copy) : new_parent.replaceKey("/First", copy);
      new_parent.replaceKey("/Last", copy);
      copy_outline_children(item, copy, depth + 1);
    }
  }

  void merge_outlines() {
    const PdfObject outlines = get_entry(source_.getRoot(), "/Outlines");
    if (get_entry(outlines, "/First").isNull()) return;
    PdfObject merged = get_or_create_dictionary(target_.getRoot(), "/Outlines");
    if (!merged.isIndirect()) {
      merged = target_.makeIndirectObject(merged);
      target_.getRoot().replaceKey("/Outlines", merged);
    }
    const double visible_count = get_number(get_entry(merged, "/Count")) + get_number(get_entry(outlines, "/Count"));
    merged.replaceKey("/Count", PdfObject::newInteger(std::llround(visible_count)));
    copy_outline_children(outlines, merged, 0);
  }

  void merge_attachments() {
    QPDFEmbeddedFileDocumentHelper merged(target_);
    for (const auto& [name, file] : QPDFEmbeddedFileDocumentHelper(source_).getEmbeddedFiles()) {
      std::string key = name;
      for (int suffix = 2; merged.getEmbeddedFile(key); ++suffix) key = std::format("{} ({})", name, suffix);
      merged.replaceEmbeddedFile(key, QPDFFileSpecObjectHelper(copy_object(file->getObjectHandle())));
    }
  }

  void merge_layers() {
    const PdfObject layers = copy_object(get_entry(source_.getRoot(), "/OCProperties"));
    if (get_entry(layers, "/OCGs").isNull()) return;
    const PdfObject merged = get_or_create_dictionary(target_.getRoot(), "/OCProperties"),
                    merged_defaults = get_or_create_dictionary(merged, "/D"), defaults = get_entry(layers, "/D");
    // The documents' base states may differ, so each layer's state is made explicit.
    const bool is_off_by_default = get_name(get_entry(defaults, "/BaseState")) == "/OFF";
    const auto exceptions = get_items(get_entry(defaults, is_off_by_default ? "/ON" : "/OFF")) |
                            std::views::transform(&PdfObject::getObjGen) | std::ranges::to<std::set>();
    for (const PdfObject& layer : get_items(get_entry(layers, "/OCGs"))) {
      get_or_create_array(merged, "/OCGs").appendItem(layer);
      const bool is_off = is_off_by_default != exceptions.contains(layer.getObjGen());
      get_or_create_array(merged_defaults, is_off ? "/OFF" : "/ON").appendItem(layer);
    }
    for (const char* key : {"/Order", "/RBGroups", "/Locked", "/AS"}) {
      for (const PdfObject& item : get_items(get_entry(defaults, key)))
        get_or_create_array(merged_defaults, key).appendItem(item);
    }
  }

  QPDF& target_;
  QPDF& source_;
  QPDFOutlineDocumentHelper destinations_;
  std::set<QPDFObjGen> visited_outlines_;
};

}  // namespace

void append_document(QPDF& target, QPDF& source) { Merger(target, source).merge_document(); }

}  // namespace midad
