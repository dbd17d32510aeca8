"""Builds PDF files with pikepdf, and inspects them with Poppler and PDFium."""

import io
import re
import subprocess

import numpy as np
import pikepdf
import pypdfium2
from lxml import html
from pikepdf import Dictionary, Name
from PIL import Image

from support.product import PROBES, make_stage, run_midad, write_pipeline

HELVETICA = {"/Type": Name.Font, "/Subtype": Name.Type1, "/BaseFont": Name.Helvetica}
DRAW_SCAN = "q 200 0 0 100 0 0 cm /Scan Do Q "


def encode_jpeg(image, **options):
    buffer = io.BytesIO()
    image.save(buffer, "jpeg", **options)
    return buffer.getvalue()


def make_noise(width, height, channels=()):
    return Image.fromarray(np.random.default_rng(1).integers(0, 256, (height, width, *channels), np.uint8))


def make_image(pdf, image, jpeg=None, **entries):
    color_space = Name.DeviceRGB if image.mode == "RGB" else Name.DeviceGray
    entries |= {"Filter": Name.DCTDecode} if jpeg else {}
    entries |= {"Width": image.width, "Height": image.height, "BitsPerComponent": 8, "ColorSpace": color_space}
    return pdf.make_stream(jpeg or image.tobytes(), Subtype=Name.Image, **entries)


def make_form(pdf, content, **entries):
    return pdf.make_stream(content.encode(), Subtype=Name.Form, BBox=[0, 0, 200, 100], **entries)


def add_page(pdf, content=DRAW_SCAN, size=(200, 100), scan=None, **xobjects):
    """The resources have the image /Scan and the font /F."""
    page = pdf.add_blank_page(page_size=size)
    xobjects["Scan"] = make_image(pdf, make_noise(200, 100)) if scan is None else scan
    page.Resources = Dictionary(XObject=Dictionary(**xobjects), Font=Dictionary(F=HELVETICA))
    page.Contents = pdf.make_stream(content.encode())
    return page


def save_pdf(pdf, path, **options):
    pdf.save(path, **options)
    return path


def write_searchable(output, *arguments, text="fresh", **options):
    """Runs a pipeline that reads `text` across each page. Returns `output`, or the process if `status` is given."""
    pipeline = write_pipeline(output.parent / "say.json", make_stage("probe.say", text=text))
    process = run_midad("run", pipeline, *arguments, *PROBES, "--format=pdf", "-o", output, **options)
    return process if "status" in options else output


def extract_poppler_pages(path):
    """Returns the text of each page, without the directional embeddings that pdftotext adds."""
    text = subprocess.check_output(["pdftotext", path, "-"], text=True)
    return [page.strip() for page in re.sub("[\u202a-\u202c]", "", text).split("\f")[:-1]]


def extract_text(path):
    return " ".join(" ".join(extract_poppler_pages(path)).split())


def extract_pdfium_pages(path):
    with pypdfium2.PdfDocument(path) as pdf:
        return [page.get_textpage().get_text_range().replace("\r\n", "\n").strip() for page in pdf]


def extract_word_boxes(path):
    """Returns each word with its left, top, right and bottom on the displayed page."""
    words = html.fromstring(subprocess.check_output(["pdftotext", "-cropbox", "-bbox", path, "-"])).xpath("//word")
    return [(word.text, [float(word.get(key)) for key in ["xmin", "ymin", "xmax", "ymax"]]) for word in words]


def render_pages(path):
    with pypdfium2.PdfDocument(path) as pdf:
        return [page.render().to_pil().tobytes() for page in pdf]


def make_book(title="Harbour log", **layer_defaults):
    """Returns two pages with a title, bookmarks, labels, links, an attachment, a form field and a hidden layer."""
    pdf = pikepdf.new()
    first, second = add_page(pdf, DRAW_SCAN + "/OC /Cover BDC 0 0 200 100 re f EMC"), add_page(pdf)
    layer = pdf.make_indirect(Dictionary(Type=Name.OCG, Name="cover"))
    first.Resources.Properties = Dictionary(Cover=layer)
    pdf.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(**(layer_defaults or {"OFF": [layer]})))
    pdf.docinfo.Title = title
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.r)])
    pdf.Root.Names = Dictionary(Dests=Dictionary(Names=["end", Dictionary(D=[second.obj, Name.Fit])]))
    link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Border=[0, 0, 0], Dest="end")
    field = pdf.make_indirect(Dictionary(Subtype=Name.Widget, FT=Name.Tx, T="keeper", V=title, Rect=[0, 0, 0, 0]))
    first.Annots = [pdf.make_indirect(link), field]
    pdf.Root.AcroForm = Dictionary(Fields=[field])
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem(title, 0))
        outline.root[0].children.append(pikepdf.OutlineItem("Tides", 1))
    pdf.attachments["notes.txt"] = title.encode()
    return pdf
