"""Nexis and Factiva downloads."""

import pytest

from tests.data.sample_files import INPUTS, TEXTS, build_docx, build_pdf
from verbalize import VerbalizeError
from verbalize.data.tables import open_table, read_table

BODY = [f"LONDON: {TEXTS[0]}", "UPDATE: the replay is off.", TEXTS[2]]
EXPECTED = {
    "headline": "Home side takes the cup",
    "date": "2024-03-02",
    "source": "Example Gazette",
    "section": "Sport",
    "byline": "A staff writer",
    "text": "\n\n".join(BODY),
}
CENTRED = " " * 20
# The start marker, the date, and the names of the section, byline, length, load date and language fields.
CLASSIC_LANGUAGES = {
    "English": ("{} of 2 DOCUMENTS", "March 2, 2024 Saturday", "SECTION BYLINE LENGTH LOAD-DATE LANGUAGE"),
    "French": ("Document {} de 2", "Samedi 2 Mars 2024", "RUBRIQUE AUTEUR LONGUEUR DATE-CHARGEMENT LANGUE"),
    "German": ("Dokument {} von 2", "Samstag 2. März 2024", "RUBRIK AUTOR LÄNGE UPDATE SPRACHE"),
}


def build_classic_paragraphs(language, headline=EXPECTED["headline"]):
    marker, date, field_names = CLASSIC_LANGUAGES[language]
    section, byline, length, load_date, language_field = field_names.split()
    article = [
        f"{CENTRED}Example Gazette",
        f"{CENTRED}{date}\n{CENTRED}Edition 1;\n{CENTRED}Scotland",
        headline,
        *[f"{byline}: A staff writer", f"{section}: Sport", f"{length}: 2019 words"],
        *BODY,
        *[f"{load_date}: 5 March 2024", f"{language_field}: ENGLISH", "GRAPHIC: The captain."],
        f"{CENTRED}Copyright 2024 Example Gazette\n{CENTRED}All Rights Reserved",
    ]
    return ["Terms: cup\nSource: Example Gazette", marker.format(1), *article, marker.format(2), *article]


def build_uni_paragraphs(date, length, body_marker, end_marker):
    article = [
        *[EXPECTED["headline"], "Example Gazette", date, "Edition 1, National Edition", ""],
        *[
            "Copyright 2024 Example Gazette All Rights Reserved",
            "Section:\xa0Sport",
            length,
            "Byline:\xa0A staff writer",
        ],
        *[body_marker, *BODY, "Graphic", "The captain.", "Classification", "Language:\xa0ENGLISH"],
        *["Load-Date:\xa0March 5, 2024", end_marker],
    ]
    cover = ["Date and Time: Friday, March 8, 2024", "Documents (2)", "1. Review of 2023", "Content Type", "News"]
    return [*cover, *article, *article]


def read_records(data, name):
    return read_table(data, name).frame.to_dict("records")


@pytest.mark.parametrize("name", ["nexis.txt", "nexis.docx"])
def test_nexis_sample_has_two_articles_of_two_paragraphs(name):
    assert open_table(INPUTS / name).frame.to_numpy().tolist() == [
        [
            *["Home side takes the cup", "2024-03-02", "Example Gazette", "SPORT", ""],
            f"{TEXTS[0]}\n\nFans stayed long after the whistle.",
        ],
        [
            *["Free jabs from Monday", "2024-03-04", "Example Gazette", "HEALTH", ""],
            f"{TEXTS[3]}\n\nNo appointment is needed.",
        ],
    ]


@pytest.mark.parametrize("language", CLASSIC_LANGUAGES)
def test_classic_nexis_is_read_from_text_word_and_html(language):
    paragraphs = build_classic_paragraphs(language)
    html = "".join(f"<BR><DIV><P>{paragraph.replace('\n', '<BR>')}</P></DIV>" for paragraph in paragraphs)
    assert read_records("\r\n\r\n".join(paragraphs).encode("utf-8-sig"), "f.TXT") == [EXPECTED] * 2
    assert read_records(build_docx(paragraphs), "f.DOCX") == [EXPECTED] * 2
    assert read_records(html.encode(), "f.HTML") == [EXPECTED] * 2


@pytest.mark.parametrize("headline", ["", "Home side takes the cup;\nFans recall 1966"])
def test_classic_nexis_headline_may_be_missing_or_wrapped(headline):
    data = "\n\n".join(build_classic_paragraphs("English", headline)).encode()
    assert read_records(data, "f.txt") == [EXPECTED | {"headline": " ".join(headline.split())}] * 2


def test_oldest_nexis_layout_marks_its_headline_and_body():
    paragraphs = ["1 of 1 DOCUMENT", "Copyright 2024 Example Ltd", "Example Gazette", "March 2, 2024, Saturday"]
    paragraphs += ["SECTION: Sport", "LENGTH: 20 words", f"HEADLINE: {EXPECTED['headline']}", "BYLINE: A staff writer"]
    paragraphs += [f"BODY:\n{BODY[0]}", *BODY[1:], "LANGUAGE: ENGLISH", "LOAD-DATE: March 5, 2024"]
    assert read_records("\n\n".join(paragraphs).encode(), "f.txt") == [EXPECTED]


@pytest.mark.parametrize(
    "wording",
    [
        ("March 2, 2024 Saturday 9:20 AM GMT", "Length:\xa020 words", "Body", "End of Document"),
        ("samedi 2 mars 2024", "Longueur\xa0: 20 mots", "Corps", "Fin du document"),
        ("Samstag 2. März 2024", "Länge: 20 Wörter", "", "Ende des Dokuments"),
    ],
)
def test_nexis_uni_omits_the_cover_page_and_the_trailer(wording):
    assert read_records(build_docx(build_uni_paragraphs(*wording)), "f.docx") == [EXPECTED] * 2


def test_nexis_date_with_no_day_is_kept_as_written():
    paragraphs = build_uni_paragraphs("March 2024", "Length: 20 words", "Body", "End of Document")
    assert read_records(build_docx(paragraphs), "f.docx") == [EXPECTED | {"date": "March 2024"}] * 2


def test_marker_alone_does_not_make_a_nexis_download():
    assert read_table(build_pdf([*TEXTS, "End of document"]), "f.pdf").format == "PDF"


def build_factiva_page(header):
    paragraphs = "".join(f'<p class="articleParagraph enarticleParagraph">{paragraph}</p>' for paragraph in BODY)
    articles = "".join(
        f'<div id="article-EXGA000020240302em3200001" class="{class_name}"><div class="article enArticle"><p>'
        f"{header}</p>{paragraphs}<p>Document EXGA000020240302em3200001</p></div></div>"
        '<div id="carryOver"><div class="leadFields">Example Gazette</div><div class="snippet">A lead.</div></div>'
        for class_name in ("article", "lastarticle")
    )
    return f"<html><body><form>{articles}</form></body></html>".encode()


def test_factiva_sample_has_two_articles_of_two_paragraphs():
    frame = open_table(INPUTS / "factiva.html").frame
    assert frame[["headline", "date", "source"]].to_numpy().tolist() == [
        ["Cup comes home", "2026-03-02", "Example Gazette"],
        ["Un nouveau scanner à l'hôpital", "2026-03-03", "Journal d'Exemple"],
    ]
    assert frame["text"].iloc[0] == f"{TEXTS[0]}\n\n{TEXTS[2]}"


@pytest.mark.parametrize(
    "lines",
    [
        ["2019 words", "2 March 2024", "09:20 AM"],
        ["1,921 Wörter", "2 März 2024"],
        ["354 字", "2024 年 3 月 2 日"],
        ["354 слов", "2 марта 2024 г.", "09:20"],
        ["354 palabras", "2 de marzo de 2024"],
        ["354 sanaa", "2. maaliskuuta 2024"],
    ],
)
def test_factiva_is_read_in_any_interface_language(lines):
    header = '<div>Sport</div><div id="hd"><span class="enHeadline">Home side takes the <b>cup</b></span></div>'
    header += '<div class="author">A staff writer </div>'
    header += "".join(f"<div>{line}</div>" for line in [*lines, "Example Gazette", "EXGA", "(c) 2024 Example"])
    assert read_records(build_factiva_page(header), "f.html") == [EXPECTED] * 2


def test_factiva_layout_with_indexing_is_read():
    fields = {"SE": "Sport", "HD": EXPECTED["headline"], "BY": "A staff writer", "WC": "20 words"}
    fields |= {"PD": "2 March 2024", "SN": "Example Gazette"}
    rows = "".join(f'<tr><td class="index"><b>{code}</b>&nbsp;</td><td>{fields[code]}</td></tr>' for code in fields)
    assert read_records(build_factiva_page(f"<table>{rows}</table>"), "f.html") == [EXPECTED] * 2


def test_factiva_list_of_headlines_is_refused():
    with pytest.raises(VerbalizeError, match="list of headlines"):
        read_table(b'<div class="leadFields">Example Gazette, 2 March 2024</div>', "f.html")
