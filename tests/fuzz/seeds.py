"""A case is (the file to fuzz, the PIPELINE and DATA that make the fuzz target parse it, the seed corpus)."""

from support.images import render_page, render_text, save_image
from support.product import ROOT, make_stage, run_midad, write_pipeline

SMALL_CONVOLUTION = {"type": "conv", "filters": 2}
LAYERS = [SMALL_CONVOLUTION, "batch_norm", "relu", "max_pool", {"type": "bilstm", "units": 2}, "linear"]
BLOCKS = [
    {"type": "residual", "layers": [SMALL_CONVOLUTION]},
    {"type": "spatial_attention", "filters": 1},
    {"type": "dense_block", "depth": 1, "growth": 1},
    {"type": "bigru", "units": 2},
    {"type": "transformer", "units": 2, "depth": 1, "heads": 1, "hidden": 2},
    "linear",
]


def write_word_image(directory, text="ab"):
    return save_image(directory / f"tif/{text}.png", render_text(text, 12), text)


def write_recognizer(path, *decoding, layers=LAYERS):
    network = make_stage("ctc_network", height=8, epochs=1, layers=layers)
    return write_pipeline(path, make_stage("normalize_line", height=8), network, *decoding)


def train_model(directory, pipeline_file):
    images = [write_word_image(directory, text) for text in ["ab", "c"]]
    run_midad("train", pipeline_file, *images, "--overwrite", "-o", directory / "trained.midad")
    return directory / "trained.midad"


def make_pipeline_case(directory):
    files = [ROOT / f"pipelines/{name}.json" for name in ["words", "rema-voters", "hmm", "crnn-multi-scale"]]
    files.append(write_recognizer(directory / "blocks.json", "decoding", layers=BLOCKS))
    return directory / "p.json", {"PIPELINE": directory / "p.json"}, [file.read_bytes() for file in files]


def make_model_case(directory):
    zoning_stages = ["binarize", make_stage("zoning", rows=2, columns=2)]
    pipeline_files = [
        write_pipeline(directory / "1.json", *zoning_stages, "lda", "knn", "reject"),
        write_pipeline(directory / "2.json", *zoning_stages, "scale", "fuzzy_art"),
        write_pipeline(directory / "3.json", *zoning_stages, "scale", make_stage("fuzzy_artmap", voters=2)),
        write_pipeline(
            directory / "4.json", "binarize", "frames", make_stage("frame_hmm", components=1, frames_per_state=20)
        ),
        write_recognizer(directory / "5.json", "greedy", layers=BLOCKS),
        write_recognizer(directory / "6.json", "decoding"),
    ]
    seeds = [train_model(directory, pipeline_file).read_bytes() for pipeline_file in pipeline_files]
    image = write_word_image(directory)
    for conversion in ["--prune=0.5", "--precision=fp16", "--precision=int8"]:
        run_midad("export", directory / "trained.midad", image, conversion, "--overwrite", "-o", directory / "small")
        seeds.append((directory / "small").read_bytes())

    def delimit_header(model):
        end = 8 + int.from_bytes(model[:8], "little")
        return model[8:end] + b"\n\n\n" + model[end:]

    return directory / "m", {"PIPELINE": directory / "m", "DATA": image}, [seeds[0], *map(delimit_header, seeds)]


def make_decoder_case(directory, file, *decoding):
    network_stage = {"id": "scores", "use": train_model(directory, write_recognizer(directory / "network.json")).name}
    pipeline = write_pipeline(directory / "p.json", network_stage, *decoding)
    return directory / file, {"PIPELINE": pipeline, "DATA": write_word_image(directory)}


def make_arpa_case(directory):
    seed = "\\data\\\nngram 1=3\n\\1-grams:\n-1 <s> -0.3\n-1 a -0.2\n-1 |\n\\2-grams:\n-0.5 <s> a\n-0.2 a |\n\\end\\\n"
    return *make_decoder_case(directory, "lm.arpa", make_stage("beam_search", arpa="lm.arpa")), [seed.encode()]


def make_lexicon_case(directory):
    lexicon_stage = {"in": ["scores", "greedy"], **make_stage("lexicon", file="a.csv")}
    seed = 'Towns\ncode;entry\n1;"a b"\n2;تونس\n'
    return *make_decoder_case(directory, "a.csv", "greedy", lexicon_stage), [seed.encode()]


def make_tru_case(directory):
    (directory / "tru").mkdir()
    image = save_image(directory / "tif/a.png", [[1]])
    return directory / "tru/a.tru", {"DATA": image}, [b"COM: x\r\nLBL: ZIP:3032;AW1:\xe3\xd1;\r\n"]


def make_manifest_case(directory):
    write_word_image(directory)
    return directory / "a.csv", {"DATA": directory / "a.csv"}, [b'Title\nimage,text\ntif/ab.png,"a, ""b""\nc"\n']


def make_layout_case(directory, output_format):
    image = save_image(directory / "a.png", render_page(["one line", "and more"], size=12)[0])
    seed = run_midad("run", "latin", image, "--format", output_format).stdout
    return directory / "a.xml", {"DATA": directory / "a.xml"}, [seed.encode()]


PARSERS = {
    "pipeline": make_pipeline_case,
    "model": make_model_case,
    "alto": lambda directory: make_layout_case(directory, "alto"),
    "page": lambda directory: make_layout_case(directory, "page"),
    "arpa": make_arpa_case,
    "manifest": make_manifest_case,
    "tru": make_tru_case,
    "lexicon": make_lexicon_case,
}
