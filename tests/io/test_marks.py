"""A table has one decimal mark, or is refused."""

import pandas as pd
import pytest

import gradwalk as gw

RENTS = "rent,rooms\n950,2\n1.200,3\n870,2\n1.500,4\n"


@pytest.mark.parametrize("sep", ",;\t| ")
def test_a_point_beside_a_short_whole_number_is_ambiguous(save, sep):
    path = save(RENTS.replace(",", sep))
    with pytest.raises(ValueError, match=r"line 3, column 'rent'.*'1.200'.*decimal="):
        gw.fit(path)
    assert gw.read(path, decimal=",")["rent"].tolist() == [950, 1200, 870, 1500]
    assert gw.read(path, decimal=".")["rent"].tolist() == [950, 1.2, 870, 1.5]


def test_text_in_a_sheet_is_as_ambiguous(tmp_path):
    pd.DataFrame({"rent": [950, "1.200", "870"], "rooms": [2, 3, 2]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match=r"row 3, column 'rent'.*decimal="):
        gw.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("rows", ["0.950\t2\n1.200\t3\n", "1.950\t2\n1.200\t3\n", "950\t2.5\n1.200\t3\n"])
def test_points_that_mark_decimals(save, rows):
    assert gw.read(save(f"a\tb\n{rows}"))["a"].iloc[-1] == 1.2


@pytest.mark.parametrize(
    ("early", "late"), [("1.250\t1", "950\t1"), ("950\t1", "1.250\t1"), ("1.250\t1", "1.200,5\t1,5")]
)
def test_no_block_has_a_mark_of_its_own(save, small_blocks, early, late):
    with pytest.raises(ValueError, match=r"'1.250'.*decimal="):
        gw.read(save("a\tb\n" + f"{early}\n" * 400 + f"{late}\n" * 50))


def test_a_late_mark_holds_for_the_rest(save, small_blocks):
    frame = gw.read(save("a\tb\n" + "950\t1\n" * 400 + "2,5\t1\n" + "1.250\t1\n" * 50))
    assert set(frame["a"]) == {950, 2.5, 1250}


def test_a_file_that_shows_no_mark_takes_that_of_the_others(save, tmp_path):
    save("a\tb\n1.250\t1\n1.500\t2\n", "1.tsv")
    save("a\tb\n950\t1\n870\t2\n", "2.tsv")
    with pytest.raises(ValueError, match=r"'1.tsv', line 2.*decimal="):
        gw.read(tmp_path)
    save("a\tb\n2,5\t1\n", "3.tsv")
    assert gw.read(tmp_path)["a"].tolist() == [1250, 1500, 950, 870, 2.5]


@pytest.mark.filterwarnings("ignore:doubtful predictions")
def test_new_rows_keep_the_mark_of_training(save, tmp_path):
    gw.fit(save("x;y\n1.200,5;1\n950,25;2\n1.300;4\n")).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    assert model.predict(save("x\n1.250\n950\n")) == pytest.approx(model.predict({"x": [1250, 950]}))
    assert model.predict(save("x\n1.25\n1.250\n")) == pytest.approx(model.predict({"x": [1.25, 1.25]}))
