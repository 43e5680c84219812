"""A file as spreadsheets save it and people type it gives a clean one's result, or a clear fault."""

import io
import zipfile
from pathlib import Path

import pytest

CLEAN = """account,title,members,award,amount,start,end
chem,Ångström – café,alice bob,A1,1250000.5,2026-03-04,2026-12-31
physics,,carol,B1,1500,2026-01-01,2026-06-30
"""  # noqa: RUF001
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, CHEM, PHYSICS = CLEAN.splitlines()


def changed(*pairs, text=CLEAN):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


ALIKE = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "sep": "sep=;\n" + SEMICOLONS,
    "title": 'Projects\n"Allocations, 2026" (draft);;\n\n' + SEMICOLONS,
    "empty rows and columns": f",,,\n,{HEADER},,\n\n,{CHEM},,\n,,,,\n,{PHYSICS},,\n",
    "totals": CLEAN + "Total,,,,1251500.5,,\n",
    "totals with no label": CLEAN + ",,,,1251500.5,,\n",
    "footer": CLEAN + "\nExported on 1 June 2026\n",
    "comment and repeated header": f"{HEADER}\n{CHEM}\n# from the other office\n{HEADER}\n{PHYSICS}",
    "quotes and spaces": "\n".join(
        " , ".join(f'"{c}"' for c in line.split(",")) for line in CLEAN.splitlines()
    ),
    "odd spaces": changed(
        "chem", "\xa0chem\u200b", "alice bob", "alice\xa0bob", "1250000", "1\u202f250\xa0000"
    ),
    "headings": changed(HEADER, "Project ID,TITLE,Users,award_name,Amount (hours),Start-Date,Valid until"),
    "notes": f'{HEADER},Notes on usage,Colour\n{CHEM},"a, b\nc",red\n{PHYSICS}\n',
    "thousands": changed("1250000.5", '"1,250,000.50"', "1500", '"1,500"'),
    "decimal comma": changed("1250000.5", "1.250.000,5", "1500", "1.500", text=SEMICOLONS),
    "swiss": changed("1250000", "1'250'000"),
    "dmy": changed("2026-03-04", "04/03/2026", "2026-12-31", "31/12/2026"),
    "mdy": changed("2026-03-04", "3/4/26", "2026-12-31", "12/31/26 12:00 AM"),
    "dots": changed("2026-03-04", "04.03.2026", "2026-01-01", "2026/1/1"),
    "words": changed(
        "2026-03-04", "4-Mar-26", "2026-12-31", '"December 31st, 2026"', "2026-06-30", "June 2026"
    ),
    "midnight": changed("2026-12-31", "2026-12-31 00:00:00", "2026-06-30", "2026-06"),
    "dash for nothing": changed("physics,,", "physics,-,"),
    **{
        f"members {text!r}": changed("alice bob", f'"{text}"')
        for text in ("alice,bob.", "alice; bob;", "alice\nbob", "alice | bob", "alice and bob", "alice/bob")
    },
}


@pytest.mark.parametrize("text", ALIKE.values(), ids=ALIKE)
def test_another_form_gives_the_same_result(sheet, text):
    assert sheet(text, "--dry-run") == [
        "chem account created",
        "chem detail set title Ångström – café",  # noqa: RUF001
        "chem member added alice",
        "chem member added bob",
        "chem award deposited A1 1250000.5 start 2026-03-04, end 2026-12-31",
        "physics account created",
        "physics member added carol",
        "physics award deposited B1 1500 start 2026-01-01, end 2026-06-30",
    ]


FAULTY = [
    (changed("2026-03-04", "03/04/2026"), "row 2: start '03/04/2026': it may be 2026-04-03 or 2026-03-04"),
    (
        changed("2026-03-04", "03/04/2026", "2026-12-31", "31/12/2026", "2026-06-30", "06/30/2026"),
        "row 2: start '03/04/2026': it may be",
    ),
    ("account;amount\nchem;1,500", "row 2: amount '1,500': it may be 1.5 or 1500"),
    ("account,amount\nchem,1.500", "row 2: amount '1.500': it may be 1.5 or 1500"),
    ("account,amount,notes\nchem,1,500", "row 2: 1,500 may be one number or two cells"),
    ("account,amount\nchem,1,500", "row 2: '500' is under no heading"),
    ("account,members,notes\nchem,alice,bob,\nbio,carol,", "row 2: it has more cells than the header"),
    (changed("1500", "1E+06"), "row 3: amount '1E+06': it is shortened"),
    (changed("physics", "1.23E+11"), "row 3: account '1.23E+11': a spreadsheet has shortened it"),
    (changed("1500", "-1500"), "row 3: amount '-1500': it is not a number of 0 or more"),
    (changed("1500", "9" * 20), "it is more than 10,000,000,000"),
    (changed("B1", "#REF!"), "row 3: award '#REF!': it is a spreadsheet's error"),
    (changed("2026-06-30", "46203"), "row 3: end '46203': it is a spreadsheet's number for a day"),
    (changed("2026-06-30", "2026-06-31"), "row 3: end '2026-06-31': it is not a date"),
    (changed("2026-06-30", "Jun-26"), "row 3: end 'Jun-26': it is not a date"),
    (changed("2026-06-30", "9999-12-31"), "must lie between the years"),
    (changed("2026-06-30", "2025-06-30"), "row 3: award 'B1': it would end before it starts"),
    (changed("carol", "Carol King"), "row 3: members 'Carol King': 'Carol King' may be one person"),
    (changed("physics", "physics."), "row 3: the new account 'physics.' ends with a full stop"),
    (changed("café", "\x1b[32m"), "it has a control character"),
    (changed("physics", ""), "row 3: it names no account"),
    (changed("physics", "particle physics"), "row 3: account 'particle physics': it cannot name an account"),
    (changed("Ångström", '"Ångström'), 'row 2: a cell that begins with " does not end with it'),
    (changed("members", "memebrs"), "row 1: the column 'memebrs' is unknown; if it is members"),
    (changed(",end", ",edn"), "if it is end"),
    (changed(",end", ",End of grant"), "if it is end"),
    (changed("amount", "Amount (GPU hours)"), "if it is amount"),
    ("account,member 1,member 2\nchem,a,b", "'member 2' cannot be read"),
    ("account,hours,GPU hours\nchem,1,2", "give each award a row"),
    ("cluster,account\nvenus,chem", "sync a file for each cluster"),
    (SEMICOLONS + "bio, alice, 100", "row 4: account 'bio, alice, 100'"),
    (changed("title", "Amount"), "'Amount' and 'amount' both mean amount"),
    ("account,pi\nchem,alice\nCHEM,bob", "row 3: chem has the pi 'bob' here, but 'alice' in an earlier row"),
    ("account,amount,unit\nchem,5,gpus", "row 2: unit 'gpus': the bank has no unit 'gpus'; it has cpu-hours"),
    ("account,addresses\nchem,alice", "row 2: addresses 'alice': 'alice' is not a mail address"),
    (changed("account", "acount"), "none of the first 50 rows is a header with the column `account`"),
    ("", "none of the first 50 rows"),
    (HEADER, "the file has no account below its header"),
    (bytes(range(256)), "this is not text"),
    ("account\n" + "\n" * 100_000, "at most 100,000 rows"),
    (b"a" * (16 * 2**20 + 1), "at most 16 MB"),
]


@pytest.mark.parametrize(("text", "said"), FAULTY, ids=[said for _, said in FAULTY])
def test_what_is_wrong_or_ambiguous_is_named_and_changes_nothing(sheet, text, said):
    assert said in sheet.refusal(text)


def test_a_workbook_is_refused_by_name(sheet):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    assert "this is a workbook" in sheet.refusal(content.getvalue())


def test_faults_of_the_file_and_against_the_bank_come_together(sheet):
    text = "Title\naccount,parent,amount,end\nchem,,x,y\nbio,nowhere,5,\n\nphysics,,5,2020-01-01\n"
    lines = sheet.refusal(text).splitlines()
    assert lines[0] == "sbank: the file has 4 faults, so nothing was changed"
    assert [line[:13] for line in lines[1:]] == [
        "row 3: amount",
        "row 3: end 'y",
        "row 4: the pa",
        "row 6: award ",
    ]


def test_options_settle_what_the_file_does_not(sheet):
    text = "account;award;amount;start\nchem;A;1,500;03/04/2026"
    assert sheet(text, "--dry-run --decimal point --dates mdy")[1].endswith("A 1500 start 2026-03-04")
    assert sheet(text, "--dry-run --decimal comma --dates dmy")[1].endswith("A 1.5 start 2026-04-03")


def test_a_column_that_is_not_read_is_mentioned_unless_it_is_for_notes(sheet):
    assert sheet.notes("account,Department,Status,Notes,#End\nchem,a,b,c,d").endswith(
        "not read: 'Department', 'Status'\n"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_short_text_is_decoded_rightly(sheet, encoding):
    assert sheet("account,title\na0,€5\n".encode(encoding))[1] == "a0 detail set title €5"


def test_the_example_loads(sheet, sbank):
    sheet((Path(__file__).parents[5] / "examples/allocations.csv").read_bytes())
    assert sbank("balance statement -b chem") == "300000\n"
