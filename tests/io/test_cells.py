"""What a cell's text means."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gradwalk._io.arrow import from_texts
from gradwalk._io.cells import FEW_CELLS, Kind, clashing_units, interpret, understand

AMOUNTS = [
    ("30%", 0.3, "%"),
    ("0.7 %", 0.007, "%"),
    ("(5)%", -0.05, "%"),
    ("1e2%", 1, "%"),
    (" $(20.00)", -20, "$"),
    ("$ (1,020.50)", -1020.5, "$"),
    ("($3)", -3, "$"),
    ("-$3", -3, "$"),
    ("$-3", -3, "$"),
    ("–4.5", -4.5, ""),
    ("12-", -12, ""),
    ("1 234.5", 1234.5, ""),
    ("1,23,456", 123456, ""),
    ("998 CC", 998, "CC"),
    ("250g", 250, "g"),
    ("–3.5 °C", -3.5, "°C"),
    ("1,200 sq ft", 1200, "sq ft"),
    ("80 m2", 80, "m2"),
    ("80 m²", 80, "m²"),
    ("17.5 km/h", 17.5, "km/h"),
    ("USD 12", 12, "USD"),
    ("R$ 12.50", 12.5, "R$"),
]
OTHERS = {
    Kind.BLANK: ["", "  "],
    Kind.MISSING: [".", "..", ":", "***", " na ", "#DIV/0!"],
    Kind.WORD: ["-", "12A", "3rd", "INV 1001", "<5", "(5", "1e999", "10-20", "3f2a9c", "Mary", "12 Main St"],
    Kind.DATE: ["2024-01-31", "3 May", "Jan  5, 2024", "10:30", "1/2/24"],
    Kind.MISMARKED: ["1,5", "1,5 kg"],
}


@pytest.mark.parametrize(("cell", "value", "unit"), AMOUNTS)
def test_amount(cell, value, unit):
    assert understand(cell, ".") == (Kind.NUMBER if unit in "$%" else Kind.QUANTITY, value, unit)


@pytest.mark.parametrize("kind", OTHERS)
def test_kind(kind):
    assert {cell: understand(cell, ".").kind for cell in OTHERS[kind]} == dict.fromkeys(OTHERS[kind], kind)


def test_a_percentage_can_be_read_whole():
    cells = [f"{i}%" for i in range(200)]
    assert_array_equal(interpret(cells, whole_percent=True).values, range(200))
    assert interpret(["30%"], whole_percent=True).values == [30]


FORMS = ["{}", "-{}", "${:,}", "$({:,.2f})", "{}%", "{:.1f} kg", " {} ", "{:,.0f}.", "id{}", "{:e}", "{:.0f} May"]


@given(st.lists(st.sampled_from(FORMS), min_size=1, max_size=4), st.sampled_from(".,"), st.integers(0, 99))
def test_many_cells_read_as_each_does_alone(forms, mark, seed):
    numbers = np.random.default_rng(seed).lognormal(4, 3, 3 * FEW_CELLS).round(3).tolist()
    cells = [form.format(number) for number in numbers for form in forms]
    cells = [cell.translate(str.maketrans(".,", ",.")) if mark == "," else cell for cell in cells]
    cells += [cell for cell, _, _ in AMOUNTS] + [cell for each in OTHERS.values() for cell in each] + [None]
    alone = zip(*(understand(cell or "", mark) for cell in cells), strict=True)
    for together, expected in zip(interpret(from_texts(cells), mark), alone, strict=True):
        assert_array_equal(together, expected)


@pytest.mark.parametrize("units", [("kg", "Kg"), ("year", "years"), ("$", ""), ("sq ft", "sq. ft.")])
def test_spellings_of_one_unit_agree(units):
    assert not clashing_units(units)


@pytest.mark.parametrize("units", [("kg", "lb"), ("mW", "MW"), ("m", "ms"), ("$", "€"), ("%", ""), ("kg", "")])
def test_two_units_are_both_named(units):
    assert clashing_units(units) == [*units]
