import pytest

from livebeam.commands.glossary import read_glossaries, read_glossary
from livebeam.files import FileError

TERMS = [("house", "Gebäude"), ("small, tidy", "klein")]


@pytest.fixture
def read(tmp_path):
    def read(content: str | bytes, encoding=None, **languages):
        path = tmp_path / "terms.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_glossary(str(path), encoding, **languages)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "house\tGebäude\nsmall, tidy\tklein",
        'house,Gebäude\r\n"small, tidy",klein\r\n',
        'house, Gebäude\n"small, tidy", "klein"\n',
        "house;Gebäude\rsmall, tidy;klein\r",
        "\ufeffsep=;\r\nSource;Target\r\nhouse;Gebäude\r\n;\r\n\r\nsmall, tidy;klein\r\n",
        '"English";"German"\n"house";"Gebäude"\n"small,\ntidy";"klein"\n',
        "en-US\tde-DE\t\nhouse \t Geba\u0308ude\t\nsmall,\u00a0tidy\tklein\t\n",
        "Our terms;;\n;;\nNote;Target term;Source term\n;Gebäude;house\nx;klein;small, tidy",
        "# agreed in May\n;house;Gebäude\n;small, tidy;klein\n;house;Gebäude\n",
        "house\tGebäude\r\nsmall, tidy\tklein\r\n".encode("utf-16"),
    ],
)
def test_each_way_of_saving_gives_the_same_terms(read, content):
    assert read(content) == TERMS


def test_an_encoding_yields_to_a_byte_order_mark(read):
    for codec in ("cp1252", "utf-8-sig"):
        assert read("house;Gebäude".encode(codec), "cp1252") == TERMS[:1]


@pytest.mark.parametrize("first", [("source", "Quelle"), ("German", "Deutsch"), ("#1", "Nr. 1")])
def test_a_first_term_is_not_mistaken_for_a_header_or_comment(read, first):
    assert read(",".join(first) + "\nhouse,Gebäude\n") == [first, TERMS[0]]


def test_a_quote_inside_a_term_is_kept(read):
    assert read('say, "hi\tgrüßen\nyes, sir\tjawohl')[0] == ('say, "hi', "grüßen")
    assert read('5" disk\t5-Zoll-Diskette\n"the ""Act"""\tGesetz') == [
        ('5" disk', "5-Zoll-Diskette"),
        ('the "Act"', "Gesetz"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("house Haus\ndog Hund\n", "only one column"),
        ("house,Haus\n\ndog,\n", "line 3: 'dog' has no target"),
        ("house,Haus\n,Hund\n", "line 2: has no source"),
        ("house,Haus\nsmall, tidy,klein\n", "line 2: has more than 2 columns"),
        ("house,Haus\nHouse,Heim\n", "line 2: 'House' is 'Heim' here, but 'Haus' on line 1"),
        ('house,"Haus\ndog,Hund\n', "line 1: a quote is opened"),
        ("en,de,fr\nhouse,Haus,maison\n", "more than two languages"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_a_glossary_with_no_terms_is_reported(read, capsys):
    assert read("source,target\n") == []
    assert "no terms" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "languages"),
    [
        ("German,English\nGebäude,house", {"target_language": "de"}),
        ("sv,English\nGebäude,house", {"target_language": "sv"}),
        ("hi,fi-FI,sv\nx,house,Gebäude", {"source_language": "fi", "target_language": "sv-SE"}),
        ("Englisch;Deutsch;Anmerkung\nhouse;Gebäude;neu", {}),
        (
            "de,fr,en-GB\nGebäude,maison,house",
            {"source_language": "EN", "target_language": "de-CH"},
        ),
    ],
)
def test_the_languages_pick_the_columns(read, content, languages):
    assert read(content, **languages) == TERMS[:1]


def test_the_source_of_several_tracks_is_the_language_that_is_left(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("de,en,fr\nHaus,house,maison")
    assert read_glossaries(str(path), None, None, ["fr", "de"]) == [
        {"source": "house", "target": "maison", "target_language": "fr"},
        {"source": "house", "target": "Haus", "target_language": "de"},
    ]
    for tracks in (["de"], ["de", "en", "fr"]):
        with pytest.raises(FileError, match="pick two with --from"):
            read_glossaries(str(path), None, None, tracks)


def test_a_glossary_for_another_language_is_refused(read):
    with pytest.raises(FileError, match="no column for --to de"):
        read("English,French\nhouse,maison", target_language="de")


def test_a_workbook_is_told_apart_from_a_wrong_encoding(read):
    with pytest.raises(FileError, match="is a spreadsheet"):
        read(b"PK\x03\x04\x14\x00\x06\x00\xff")
