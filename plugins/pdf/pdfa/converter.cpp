#include "pdf/pdfa/converter.hpp"

#include "pdf/pdfa/content.hpp"
#include "pdf/pdfa/rules.hpp"
#include "pdf/pdfa/structure.hpp"
#include "pdf/pdfa/xmp.hpp"

namespace midad {
namespace {

constexpr std::string_view
    filters =
        "/ASCIIHexDecode /ASCII85Decode /FlateDecode /RunLengthDecode /CCITTFaxDecode /JBIG2Decode /DCTDecode "
        "/JPXDecode",
    blend_modes =
        "/Normal /Compatible /Multiply /Screen /Overlay /Darken /Lighten /ColorDodge /ColorBurn /HardLight /SoftLight "
        "/Difference /Exclusion /Hue /Saturation /Color /Luminosity",
    forbidden_actions =
        "/Launch /Sound /Movie /ResetForm /ImportData /Hide /SetOCGState /Rendition /Trans /GoTo3DView /JavaScript "
        "/SetState /NOP";

class Converter {
 public:
  explicit Converter(QPDF& pdf) : pdf_(pdf) {}

  void convert_document() {
    if (pdf_.isEncrypted()) refuse_pdfa("it is encrypted; `qpdf --decrypt` removes that, and its permissions with it");
    colours_.conform_output_intent(pdf_);
    conform_catalog(pdf_.getRoot());
    for (const PdfObject& page : pdf_.getAllPages()) {
      conform_page(page);
      contents_.check_content(page, get_or_create_dictionary(page, "/Resources"));
    }
    for (pending_ = {pdf_.getRoot(), get_entry(pdf_.getTrailer(), "/Info")}; !pending_.empty();) {
      const PdfObject object = pending_.back();
      pending_.pop_back();
      conform_object(object);
    }
    colours_.check_overprint();
    contents_.conform_fonts();
    write_pdfa_metadata(pdf_);
  }

 private:
  /// Checks one object of the document's graph, and queues its children.
  void conform_object(PdfObject object) {
    if (object.isIndirect() && !visited_.insert(object.getObjGen()).second) return;
    check_limits(object);
    colours_.check_device_space(get_name(object));
    if (object.isArray()) colours_.check_colour_space(object);
    pending_.append_range(get_items(object));
    if (object.isStream()) {
      conform_stream(object);
      object = object.getDict();
    }
    if (!object.isDictionary()) return;
    conform_dictionary(object);
    for (const auto& [key, value] : get_entries(object)) {
      // The alternate space of an ICC profile is not used for rendering.
      if (key != "/Alternate") pending_.push_back(value);
    }
  }

  /// 6.4.3, 6.5, 6.6.2 and 6.8.
  void conform_dictionary(PdfObject dictionary) {
    if (!get_entries(dictionary.getKey("/AA")).empty()) refuse_pdfa("it has actions that events trigger (/AA)");
    if (dictionary.getKey("/AA").isDictionary()) dictionary.removeKey("/AA");
    if (get_entry(dictionary, "/EF", "/F").isStream() || get_entry(dictionary, "/EF", "/UF").isStream())
      refuse_pdfa("it has an attached file");
    if (dictionary.getKey("/ByteRange").isArray()) refuse_pdfa("it has a digital signature, which editing invalidates");
    // Structure elements also have /S, and a parent in /P.
    const std::string action = dictionary.hasKey("/P") ? "" : get_name(dictionary.getKey("/S"));
    if (is_listed(action, forbidden_actions) ||
        (action == "/Named" &&
         !is_listed(get_name(dictionary.getKey("/N")), "/NextPage /PrevPage /FirstPage /LastPage")))
      refuse_pdfa(std::format("it has a {} action", action));
    if (!dictionary.isSameObjectAs(pdf_.getRoot()) &&
        get_name(get_entry(dictionary, "/Metadata", "/Subtype")) == "/XML")
      dictionary.removeKey("/Metadata");
    // Resources may be shared by all pages.
    PdfObject states = dictionary.getKey("/ExtGState");
    if (!states.isIndirect() || !visited_.contains(states.getObjGen())) {
      for (const auto& [name, state] : get_entries(states)) conform_graphics_state(state);
    }
    if (dictionary.hasKey("/CharProcs")) {
      for (const auto& [name, glyph] : get_entries(dictionary.getKey("/CharProcs")))
        contents_.check_content(glyph, dictionary.getKey("/Resources"));
    }
  }

  /// 6.2.5, 6.2.6 and 6.2.10.
  void conform_graphics_state(PdfObject state) {
    if (!state.isDictionary()) return;
    for (const char* key : {"/TR", "/TR2"}) {
      if (is_listed(get_name(state.getKey(key)), "/Identity /Default")) state.removeKey(key);
      forbid_entry(state, key, "a transfer function");
    }
    state.removeKey("/HT");
    state.removeKey("/HTP");
    if (!is_listed(get_name(state.getKey("/RI")), rendering_intents)) state.removeKey("/RI");
    if (state.hasKey("/BM") && !is_listed(get_name(state.getKey("/BM")), blend_modes))
      refuse_pdfa("it has an unknown blend mode");
    colours_.record_overprint(state);
  }

  /// 6.1.7, 6.2.8 and 6.2.9.
  void conform_stream(PdfObject stream) {
    PdfObject dictionary = stream.getDict();
    forbid_entry(dictionary, "/F", "a stream in an external file");
    std::vector<PdfObject> used_filters = get_items(dictionary.getKey("/Filter"));
    if (dictionary.getKey("/Filter").isName()) used_filters.push_back(dictionary.getKey("/Filter"));
    for (const PdfObject& filter : used_filters) {
      // The writer recompresses whatever it can decode, such as LZW.
      if (!is_listed(get_name(filter), filters) && !stream.pipeStreamData(nullptr, 0, qpdf_dl_generalized))
        refuse_pdfa(std::format("a stream has the filter {}", get_name(filter)));
    }
    const std::string type = get_name(dictionary.getKey("/Subtype"));
    if (type == "/PS" || dictionary.hasKey("/PS") || get_name(dictionary.getKey("/Subtype2")) == "/PS")
      refuse_pdfa("it contains PostScript");
    dictionary.removeKey("/OPI");
    if (type == "/Form") forbid_entry(dictionary, "/Ref", "a reference to an external page");
    // Appearances, soft masks and patterns are not drawn with Do.
    if ((type == "/Form" || dictionary.hasKey("/PaintType")) && !contents_.is_checked(stream))
      contents_.check_content(stream, dictionary.getKey("/Resources"));
    if (type != "/Image") return;
    dictionary.removeKey("/Alternates");
    dictionary.removeKey("/Interpolate");
    if (!is_listed(get_name(dictionary.getKey("/Intent")), rendering_intents)) dictionary.removeKey("/Intent");
    if (has_only_filter(stream, "/JPXDecode")) check_jpeg2000(stream);
  }

  /// 6.2.8.3.
  static void check_jpeg2000(PdfObject stream) {
    const auto data = stream.getRawStreamData();
    const std::string_view bytes = view_bytes(*data), boxes = bytes.substr(0, bytes.find("jp2c"));
    const auto get_byte = [&](std::string_view box, size_t offset) {
      const size_t start = boxes.find(box);
      return start < boxes.size() && start + 4 + offset < boxes.size() ? uint8_t(boxes[start + 4 + offset]) : 0;
    };
    const int channel_count = get_byte("ihdr", 9), method = get_byte("colr", 0);
    constexpr int mixed_depths = 255, cie_jab = 19;
    if (channel_count == 0 || channel_count == 2 || channel_count > 4 || get_byte("ihdr", 10) == mixed_depths ||
        (get_entry(stream, "/ColorSpace").isNull() &&
         (method < 1 || method > 3 || (method == 1 && get_byte("colr", 6) == cie_jab))))
      refuse_pdfa("a JPEG 2000 image has unsupported channels or colours");
  }

  QPDF& pdf_;
  ColourChecker colours_;
  ContentChecker contents_{colours_};
  std::vector<PdfObject> pending_;
  std::set<QPDFObjGen> visited_;
};

}  // namespace

void convert_to_pdfa(QPDF& pdf) { Converter(pdf).convert_document(); }

}  // namespace midad
