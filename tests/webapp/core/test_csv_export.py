import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webapp.core.csv_export import escape_cell, unescape_cell


@pytest.mark.parametrize(
    "cell", ["=1+1", "+49", "-2", "@SUM(A1)", " =1", "\t1", "＝1", "007", "4006381333931", "12E5", "10-12"]
)
def test_formulas_and_convertible_values_are_escaped(cell):
    assert escape_cell(cell) == f"'{cell}"


@pytest.mark.parametrize(
    "cell", ["1.10", "1,10", "1.000", ".5", "1.2.24", "3/4", "12:30", "50%", "$5", "(5)", "1.5E+3", "True"]
)
def test_text_that_resembles_a_number_date_or_boolean_is_escaped(cell):
    assert escape_cell(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", "Shirt", "'90s jeans", "38", "3XL", "A-17", "a=b"])
def test_safe_cells_are_unchanged(cell):
    assert escape_cell(cell) == unescape_cell(cell) == cell


@settings(derandomize=True, max_examples=500)
@given(st.text("'=+-@ \t\n/01Ea", max_size=6))
def test_escaping_round_trips(cell):
    assert unescape_cell(escape_cell(cell)) == cell
    assert not escape_cell(cell).lstrip().startswith(tuple("=+-@"))
