"""Data and initial values in the formats of BUGS."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from bugsgen.bugs.values import read_values
from bugsgen.errors import DataError
from bugsgen.targets.datafiles import openbugs_list, r_dump

Y = [[1, 2, 3], [4, np.nan, 6]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text):
        (path := tmp_path_factory.getbasetemp() / "values.txt").write_bytes(text.encode())
        return read_values(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "list(Y = structure(.Data = c(1, 2, 3, 4, NA, 6), .Dim = c(2, 3)))",
        "\ufeff# mine\r\nlist(\r\nY=structure(.Data=c(1,2,3, # one\r\n4.0E+00,NA,6),.\r\nDim=c(2,3)))",
        "list(Y = structure(c(1, 4, 2, NA, 3, 6), dim = 2:3))",  # R's dput
        '"Y" <- structure(c(1L, 4L, 2L, NA_integer_, 3L, 6L), .Dim = c(2L, 3L))\n".RNG.name" <- "base::x"',
        'Y <-\nstructure(c(TRUE, 4, 2, NA, 3, 6), dim = 2:3, dimnames = list(NULL, c("a", "b", "c")))',
        "Y[,1] Y[,2] Y[ , 3]\n1 2 3\n4\tNA 6\nEND\n\n",
        "Y[,3] Y[,1] Y[,2]\n3 1 2\n6 4 NA\nEND",
    ],
)
def test_every_format_gives_the_same_array(read, text):
    found = read(text)
    assert list(found) == ["Y"]
    np.testing.assert_array_equal(found["Y"], Y)


@given(arrays(float, array_shapes(min_dims=0, max_dims=4, max_side=3), elements=st.floats(-1e9, 1e9)))
def test_what_is_written_for_a_tool_is_read_back(read, values):
    for write in (openbugs_list, r_dump):
        np.testing.assert_allclose(read(write({"x.1": values}))["x.1"], values, rtol=1e-14, strict=True)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("list(x = c(1, 2,\n 3 4))", "2:2", "'3 4' is not a number"),
        ("list(x = c(1, , 2))", "1:15", "a number is missing"),
        ("list(x = rep(0, 3))", "1:10", r"rep\(\) is not read"),
        ("x <- system('ls')", "1:6", r"system\(\) is not read"),
        ("list(x = structure(.Data = c(1, 2, 3), .Dim = c(2, 2)))", "1:10", "3 numbers do not fill 2 x 2"),
        ("list(x = 1)\nlist(x = 2)", "2:6", "given twice"),
        ("list(x = 1", "1:11", "ends early"),
        ("x <- 1:1e12", "1:6", "too long"),
        ("x[] y[]\n1 2\n3\n4 5 6\nEND", "3:1", "1 numbers, for 2 columns"),
        ("x[] y[]\n1 2\n", "2:4", "must end with END"),
        ("x[] y[]\n1 two\nEND", "2:3", "'two' is not a number"),
        ("x <- " + "c(" * 9000, "1:107", "nested too deeply"),
    ],
)
def test_a_mistake_is_refused_at_its_place(read, text, place, cause):
    with pytest.raises(DataError, match=f"values.txt:{place}: .*{cause}"):
        read(text)


PIECES = [
    "list(",
    "x",
    "=",
    "<-",
    "c(",
    ")",
    ",",
    "1",
    "NA",
    ":",
    "structure(",
    ".Dim",
    "\n",
    " ",
    "[",
    "]",
    "END",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.text())
def test_any_text_gives_arrays_or_an_error_with_a_place(read, text):
    try:
        assert all(each.dtype == float for each in read(text).values())
    except DataError as error:
        assert error.place.line >= 1
