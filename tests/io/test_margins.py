"""Notes, further header rows and totals around the data, in text and in sheets. All the tables are made up."""

import csv
import io

import openpyxl
import pytest

import gradwalk as gw

ADVERTS = "Running,12,9.5\nRunning,40,4.0\nPaused,7,6.25\nRunning,25,11.0\nPaused,61,8.5\nRunning,33,3.75\n"
DAYS = "".join(f"2031-05-{day},{day}.5,{day * day}\n" for day in range(13, 19))
PLACES = "Aa,1,2\nBb,2,5\nCc,3,5\nDd,4,9\nEe,5,9\nFf,6,14\n"

AROUND = {
    "units": ("a,b,c\n,m,kg\n", PLACES, ""),
    "units and dashes": ("a,b,c\n-,-,USD\n", PLACES, ""),
    "one unit": ("a,b,c\n,,(m)\n", PLACES, ""),
    "the same unit": ("a,b,c\nUnit,Persons,Persons\n", PLACES, ""),
    "survey": (
        'a,b,c\nStart Date,"How old,\nin years?",How far?\n"{""Id"":""s""}","{""Id"":1}","{""Id"":2}"\n',
        DAYS,
        "",
    ),
    "tickers": ("a,b,c\nTicker,ACME,ACME\nDate,,\n", DAYS, ""),
    "tickers first": ("Ticker,ACME,ACME\na,b,c\nDate,,\n", DAYS, ""),
    "source": ("a,b,c\n", DAYS, '__________\n"Counted in spring"\nSource,Office of Herons\n'),
    "padded source": ("a,b,c\n", PLACES, "Source: Office of Herons,,\n"),
    "after a gap": ("a,b,c\n", PLACES, ",,\nProvisional,,\n"),
    "footnotes": (
        "Title\n\na,b,c\n",
        PLACES,
        '\nFootnotes:\n1,"Rounded,\nto the nearest"\n2,Revised\n\nCite us, if, you, can\n',
    ),
    "adverts": ("Report\nAll time\na,b,c\n", ADVERTS, "Total: Shown,178,43.0\nTotal: Account,900, --\n"),
    "kinds of totals": ("a,b,c\n", ADVERTS, "Total - all,178,43.0\nTotal - search,0,0\n"),
    "totals above": ("a,b,c\nTotal,178,43.0\n", ADVERTS, ""),
    "totals and a rate": ("a,b,c\n", ADVERTS, "Total,178,7.2\n\nSource: us,,\n"),
    "totals among dates": ("a,b,c\n", DAYS, "Grand Total,96,1459\n"),
    "totals and means": ("a,b,c\n", PLACES, "Total,21,44\nAverage,3.5,7.33\n"),
}


@pytest.fixture(params=["text", "sheet"])
def save_as(request, save, tmp_path):
    def as_sheet(content):
        sheet = (book := openpyxl.Workbook()).active
        for row in csv.reader(io.StringIO(content)):
            sheet.append([float(cell) if cell.replace(".", "").isdecimal() else cell or None for cell in row])
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return save if request.param == "text" else as_sheet


@pytest.mark.parametrize("name", AROUND)
def test_rows_around_the_data_are_passed_over(save_as, name):
    above, rows, below = AROUND[name]
    expected = gw.read(save_as(f"a,b,c\n{rows}")).to_dict("list")
    path = save_as(above + rows + below)
    assert gw.read(path).to_dict("list") == expected
    model = gw.fit(path, "c", features="b", impute=True)
    assert model.rows == len(model.predict(path)) == 6
    assert "Passed over" in str(model)


@pytest.mark.parametrize("row", ["Total,3,5", "Total Oil,60,140", "Average,2,3", "Gg,,", "Gg,NA,NA", "Aa,,", "Gg,4,"])
def test_a_row_like_the_others_is_data(save_as, row):
    assert len(gw.read(save_as(f"a,b,c\n{PLACES}{row}\n"))) == 7
    assert len(gw.read(save_as(f"a,b,c\n{row}\n{PLACES}"))) == 7


def test_a_level_called_total_is_data(save_as):
    assert len(gw.read(save_as("sex,b,c\n" + "Men,1,2\nWomen,2,4\nTotal,3,6\n" * 2 + "Source: us\n"))) == 6


@pytest.mark.parametrize("row", ["Gg,oops,3", "Gg,unknown,unknown", "Aa,few,many", "Total,15,30", "All,21,44", ",,44"])
def test_a_row_in_doubt_is_refused_with_its_line(save_as, row):
    with pytest.raises(ValueError, match=r"(line|row) 8"):
        gw.fit(save_as(f"a,b,c\n{PLACES}{row}\n"), "c", features="b", impute=True)


def test_unlabelled_totals_above_are_refused(save_as):
    with pytest.raises(ValueError, match=r"(line|row) 2 holds the totals"):
        gw.fit(save_as(f"a,b,c\n,21,44\n{PLACES}"))


def test_both_ends_of_a_long_file(save):
    rows = "".join(f"r{i % 5},{i % 11},{i % 13}\n" for i in range(60_000))
    totals = f"Total,{sum(i % 11 for i in range(60_000))},6.0\n"
    assert len(gw.read(save(f"a,b,c\n,m,kg\n{totals}{rows}{totals}\nNotes:\n" + "(1) See above\n" * 400))) == 60_000


def test_units_in_aligned_text(save):
    frame = gw.read(save("Station\n year  tmax  rain\n       degC    mm\n 2000  10.5  50.5\n 2001  10.1  51.5\n"))
    assert frame.to_dict("list") == {"year": [2000, 2001], "tmax": [10.5, 10.1], "rain": [50.5, 51.5]}
