"""Writes the corpora of the synthetic pools: prose, and the names, dates and amounts of forms and receipts.

usage: make_corpora.py TEXT_DIRECTORY OUT

TEXT_DIRECTORY holds LANGUAGE.txt or LANGUAGE.txt.xz. Needs Faker.
"""

import lzma
import random
import re
import sys
import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path

from alphabet import ALPHABET, HONORIFIC_PLACEHOLDER, UNKNOWN_CHARACTER, fold_label
from faker import Faker

TEXT_DIRECTORY, OUT = Path(sys.argv[1]), Path(sys.argv[2])
LATIN_SIZES = {
    "english": 3000,
    "french": 1500,
    "german": 1100,
    "spanish": 600,
    "italian": 500,
    "dutch": 400,
    "portuguese": 400,
}
LOCALES = ["en_US"] * 4 + [
    "en_GB",
    "en_IN",
    "fr_FR",
    "de_DE",
    "es_ES",
    "it_IT",
    "nl_NL",
    "pt_BR",
    "sv_SE",
    "da_DK",
    "pl_PL",
    "cs_CZ",
    "tr_TR",
]
FIELD_NAMES = [
    "Total",
    "Subtotal",
    "Cash",
    "Change",
    "Tax",
    "VAT",
    "GST",
    "Qty",
    "Price",
    "Amount",
    "Item",
    "Date",
    "Time",
    "Invoice",
    "Receipt",
    "No.",
    "Tel",
    "Fax",
    "Ref",
    "Discount",
    "Balance",
    "Paid",
    "Card",
    "Cashier",
    "Table",
    "Order",
    "Unit",
    "Net",
    "Gross",
    "Rounding",
    "Code",
    "Page",
    "Vol.",
    "Name",
    "Address",
    "Account",
    "Due",
    "Summe",
    "MwSt",
    "Betrag",
    "Montant",
    "TVA",
    "Importe",
    "Nr.",
    "p.",
    "pp.",
    "Fig.",
    "ID",
]
DATE_FORMATS = [
    "%d/%m/%Y",
    "%m/%d/%y",
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%B %-d, %Y",
    "%-d %b %Y",
    "%b. %-dth %Y",
    "%H:%M",
    "%H:%M:%S",
    "%I:%M %p",
]
NUMBER_PREFIXES = [
    "$",
    "$",
    "£",
    "€",
    "¥",
    "§ ",
    "#",
    "@ ",
    "+",
    "±",
    "x ",
    "× ",
    "= ",
    "< ",
    "> ",
    "*",
    "~",
    "n°",
    "© ",
]
NUMBER_SUFFIXES = [" €", "°", "°C", " kg", " km", "g", "ml", "½", "¼", "¾", "'", '"', "st", "th", "nd", " ÷ 2", "^2"]
SYMBOLS = [
    "•",
    "-",
    "–",
    "—",
    "*",
    "|",
    "&",
    "&c.",
    "/",
    "=",
    "I",
    "II",
    "IV",
    "VII",
    "XIX",
    "®",
    "[1]",
    "{a}",
    "a_b",
    "C:\\",
    "...",
    "¿Qué?",
    "¡Ya!",
]
FOREIGN_LATIN = "āăēėīįōőūűųțșģķļņľĺŕŵŷẽạảệịọơưĀĂĒŌŐŪȘȚðþđħŋəÞĐ"
FOREIGN_LATIN += "™†‡¶µ∞≤≥≠√₹₽₺¢‰→★♦✓αβγδελπσφωΔΣΩбгджзилфцчшщыэюяБДЖИЛФШЯ"
FOREIGN_ARABIC = "ڭۆۇۈۋێېڵڕټځڅډړښږڼڨڢݣڠڬݢڳڄڃٿڀ"
ARABIC_DIGITS, PERSIAN_DIGITS = (str.maketrans("0123456789", digits) for digits in ("٠١٢٣٤٥٦٧٨٩", "۰۱۲۳۴۵۶۷۸۹"))
EXCLUDED_WORDS = re.compile(
    r"\b(غزال|محراث|قشطة|شطيره|غليظ|الأبجدية|صخر|اذن|المستضعفين|فسيكفيكهم)\b"
)  # AHAWP measures unseen words.
generator, known = random.Random(1), set(ALPHABET) - {UNKNOWN_CHARACTER}
Faker.seed(1)
fakers = {locale: Faker(locale) for locale in {*LOCALES, "ar_AA", "fa_IR"}}


def read_paragraphs(language: str, kilobyte_count: int) -> list[str]:
    text = ""
    for path in TEXT_DIRECTORY.glob(f"{language}*.txt*"):
        text += lzma.decompress(path.read_bytes()).decode() if path.suffix == ".xz" else path.read_text()
    paragraphs = EXCLUDED_WORDS.sub("", fold_label(unicodedata.normalize("NFKC", text).replace("\n", "\0"))).split("\0")
    generator.shuffle(paragraphs)
    selected, size = [], 0
    for paragraph in paragraphs:
        if size < 1000 * kilobyte_count and paragraph and known.issuperset(paragraph):
            selected.append(paragraph)
            size += len(paragraph)
    return selected


def make_number() -> str:
    value, digit_count = generator.lognormvariate(3, 2.2), generator.randint(1, 12)
    return generator.choice(
        [
            f"{value:,.2f}",
            f"{value:.2f}",
            f"{value:.2f}".replace(".", ","),
            f"{value:.1f}",
            f"-{value:.2f}",
            f"{value:.0f}",
            f"{value:.0f}",
            f"{value % 100:.0f}%",
            str(generator.randrange(10**digit_count)).zfill(digit_count),
            str(generator.randint(1700, 2035)),
            f"({value:.0f})",
            f"{value:.0f}-{value * 1.3:.0f}",
            f"{value:.0f}/{generator.randint(1, 99)}",
        ]
    )


def make_leader() -> str:
    length = generator.randint(5, 36)
    return generator.choice(["." * length, "." * length, "_" * (length // 2 + 1)])


def make_foreign_word(word: str, letters: str) -> str:
    """Replaces one letter by one that the alphabet lacks."""
    index = generator.randrange(len(word))
    variants = [letter for letter in letters if unicodedata.normalize("NFD", letter)[0] == word[index]]
    return word[:index] + generator.choice(variants or letters) + word[index + 1 :]


def make_field() -> str:
    faker, choice = fakers[generator.choice(LOCALES)], generator.choice
    makers: list[Callable[[], str]] = [
        *[faker.name] * 4,
        faker.street_address,
        faker.city,
        faker.company,
        faker.phone_number,
        faker.postcode,
        faker.email,
        faker.url,
        faker.job,
        faker.iban,
        fakers["en_US"].catch_phrase,
        *[make_number] * 9,
        *[lambda: choice(FIELD_NAMES) + choice([":", " :", "", "", " #"]) + " " + make_number()] * 4,
        *[lambda: faker.date_time().strftime(choice(DATE_FORMATS))] * 3,
        *[lambda: choice(NUMBER_PREFIXES) + make_number()] * 3,
        lambda: make_number() + choice(NUMBER_SUFFIXES),
        *[lambda: faker.bothify(choice(["??-####", "?#?#?#", "###-???", "??######", "#?", "?.", "(?)", "?.?."]))] * 2,
        make_leader,
        lambda: choice(FIELD_NAMES) + choice([" ", ": "]) + make_leader() + " " + make_number(),
        lambda: choice(SYMBOLS),
    ]
    field = fold_label(choice(makers)())
    return field if known.issuperset(field) else make_number()


def make_arabic_field(locale: str, digits: dict[int, int], latin_words: list[str]) -> str:
    kind, faker = generator.random(), fakers[locale]
    if kind < 0.05:
        return make_leader()
    if kind < 0.25:
        return str(faker.name())
    if kind < 0.5:
        words = " ".join(generator.choice(latin_words) for _ in range(generator.choice([1, 1, 2, 3])))
        return generator.choice([words, words.title(), f"({words})", words[:4].upper()])
    number = (
        make_number()
        if kind < 0.85
        else faker.date_time().strftime(generator.choice(["%Y/%m/%d", "%d/%m/%Y", "%H:%M"]))
    )
    return number.translate(digits) if generator.random() < 0.65 else number


def insert_fields(paragraphs: list[str], rate: float, make: Callable[[], str]) -> list[str]:
    return [
        " ".join(f"{word} {make()}" if generator.random() < rate else word for word in p.split()) for p in paragraphs
    ]


def write_corpus(name: str, paragraphs: list[str]) -> None:
    (OUT / f"{name}.txt").write_text(
        "\n".join(p for p in paragraphs if name.endswith("foreign") or known.issuperset(fold_label(p)))
    )


OUT.mkdir(parents=True, exist_ok=True)
latin = [paragraph for language, size in LATIN_SIZES.items() for paragraph in read_paragraphs(language, size)]
latin += [fakers[locale].sentence(12) for locale in ("pl_PL", "cs_CZ") for _ in range(2000)] + [
    fakers[locale].name() for locale in ("tr_TR", "pl_PL", "cs_CZ") for _ in range(4000)
]
generator.shuffle(latin)
english_words = re.findall(r"[a-z]{3,}", " ".join(read_paragraphs("english", 300)))
arabic, short_arabic = read_paragraphs("arabic", 13_000), read_paragraphs("arabic", 500)
arabic_words = " ".join(short_arabic).split()
make_arabic = partial(make_arabic_field, "ar_AA", ARABIC_DIGITS, english_words)
persian = [
    p.translate(str.maketrans("يك", "یک")) for p in read_paragraphs("persian", 3000) + read_paragraphs("urdu", 300)
]
write_corpus("latin", insert_fields(latin, 0.015, make_field))
write_corpus(
    "fields", [make_field() if generator.random() < 0.8 else generator.choice(english_words) for _ in range(120_000)]
)
write_corpus(
    "fraktur", [re.sub(r"s(?=[a-zäöü])", "ſ", p).replace("ſſ ", "ß ") for p in read_paragraphs("german", 1000)]
)
printed_arabic = insert_fields(arabic[: len(arabic) // 3], 0.01, make_arabic)
write_corpus(
    "arabic",
    insert_fields(
        printed_arabic, 0.004, lambda: generator.choice(["", "النبي ", "رسول الله "]) + HONORIFIC_PLACEHOLDER
    ),
)
write_corpus("arabic_plain", [p for p in arabic if not re.search("[A-Za-z]", p)])
write_corpus("arabic_fields", insert_fields(short_arabic, 0.5, make_arabic))
write_corpus(
    "persian", insert_fields(persian, 0.02, partial(make_arabic_field, "fa_IR", PERSIAN_DIGITS, english_words))
)
foreign_latin = insert_fields(
    generator.sample(latin, 6000), 0.2, lambda: make_foreign_word(generator.choice(english_words), FOREIGN_LATIN)
)
write_corpus("latin_foreign", insert_fields(foreign_latin, 0.06, lambda: generator.choice(arabic_words)))
write_corpus(
    "arabic_foreign",
    insert_fields(short_arabic, 0.2, lambda: make_foreign_word(generator.choice(arabic_words), FOREIGN_ARABIC)),
)
