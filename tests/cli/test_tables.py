"""No row of a table is lost, no header becomes a sample, and names count wherever there are names."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from onnx_models import random
from program import dense, identity, neurtran, two_by_two

ROWS = [[1.5, 2.5], [3.5, 4.5]]


def read(text, columns="", options="", width=2, status=0):
    Path("x.csv").write_text(text)
    message = neurtran("predict", identity(width), "x.csv" + columns, "y.npy", *options.split(), status=status)
    return message if status else np.load("y.npy").tolist()


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("site,t,q\nOslo; Blindern,1.5,2.5\nRome,3.5,4.5\n", ":T,Q", ROWS),
        ("Oslo; Blindern,1.5,2.5\nRome; Centro,3.5,4.5\n", ":2-3", ROWS),
        ('site,t,q\n"Oslo,\n""North""",1.5,2.5\nPlot #3,3.5,4.5\n', ":t,q", ROWS),
        ("id,t,q\n#1,1.5,2.5\n#2,3.5,4.5\n", ":t,q", ROWS),
        ("t,q\n1.5,2.5\n# 9.5,9.5\n#9.5,9.5\n3.5,4.5\n,\n\n", "", ROWS),
        ("3 Jan 2020\t1.5\t2.5\n4 Jan 2020\t3.5\t4.5\n", ":2-3", ROWS),
        ("site t q\nOslo 1,5 2,5\nRome 3,5 4,5\n", ":2-3", ROWS),
        (",t,q\n7,1.5,2.5\n3,3.5,4.5\n", "", ROWS),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n", "", ROWS),
        ('"t" "q"\n"1" 1.5 2.5\n"2" 3.5 4.5\n', "", ROWS),
        ("time,850,500\n2020-01-01,1.5,2.5\n2020-01-02,3.5,4.5\n", ":850,500", ROWS),
        ("2t,10u\n1.5,2.5\n3.5,4.5\n", "", ROWS),
        ("t,q,w\nK,1,m/s\n1.5,2.5,0.5\n3.5,4.5,0.5\n", ":t,q", ROWS),
        ("# q t\n2.5,1.5\n4.5,3.5\n", ":t,q", ROWS),
        ("T,t\n2.5,1.5\n4.5,3.5\n", ":t,T", ROWS),
        ("t,q,note\n1.5,2.5\n3.5,4.5,calm\n", ":t,q", ROWS),
        ("1,2\n3.5,4.5\n", "", [[1, 2], [3.5, 4.5]]),
        ("0,0\n3.5,4.5\n", "", [[0, 0], [3.5, 4.5]]),
        ("0,1\n2,3\n", "", [[0, 1], [2, 3]]),
        ("#n,850,500\n1,1.5,2.5\n2,3.5,4.5\n", ":2-3", ROWS),
        ("q (kg kg-1) t [K]\n2.5 1.5\n4.5 3.5\n", ":t,q", ROWS),
        ("-100-200\n 1.5 -12\n 2.5-100.5\n", "", [[-100, -200], [1.5, -12], [2.5, -100.5]]),
        (" 2*1.\n 1.5 2.5\n", "", [[1, 1], [1.5, 2.5]]),
        (" 1.0E+00-2.0E+00\n-0.1-100-0.2+101\n", "", [[1, -2], [-0.1e-100, -0.2e101]]),
        ("1.5E+002.5E-01\n-12.500123.250\n", "", [[1.5, 0.25], [-12.5, 123.25]]),
    ],
)
def test_a_clear_table_is_read_with_no_question(text, columns, rows):
    assert read(text, columns) == rows


@pytest.mark.parametrize(
    ("text", "columns", "phrase"),
    [
        ("site,t,q\nOslo,NA,NA\nRome,3.5,4.5\n", ":t,q", "line 2: column 2 ('t') holds 'NA'"),
        ("Oslo,,\nRome,3.5,4.5\n", ":2-3", "line 1: column 2 is empty"),
        ("t,q\n1.5,2.5\n,\n3.5,4.5\n", "", "line 3: column 1 ('t') is empty"),
        ("t\tq\n\t\n3.5\t4.5\n", "", "line 2: column 1 ('t') is empty"),
        ("site t q\nNew York 1.5 2.5\nRome 3.5 4.5\nBern 5.5 6.5\n", ":t,q", "line 2: it has 4 values"),
        ("site,t,q\nOslo,calm,1.5\nRome,err,err\nBern,3.5,4.5\n", ":2-3", "line 2: column 2 ('t') holds 'calm'"),
        ("about 1200\n15\n3400\n", "", "line 1: 'about 1200' could be data"),
        ("300,250\n230.5,220.5\n231.5,221.5\n232.5,222.5\n", "", "line 1: '300,250' could be data"),
        ("air t q\n1.5 2.5\n", ":t,q", "line 2: it has 2 values, but the line above names 3"),
        ("t,q,w\n1.5,2.5,0.5\n3.5,0.5\n", ":t,q", "line 3: it has 2 values"),
        ("t,q\n1,5,2,5\n3,5,4,5\n", ":1-2", "line 2: it has 4 values, but the line above names 2"),
        ('site,t,q\nOslo,1.5,2.5\n",3.5,4.5\n",5.5,6.5\n', ":t,q", "line 3: a quote"),
        ("site,t,q\nOslo,1.5,2.5\nTotal,1.5,2.5\n", ":t,q", "line 3: 'Total' could sum up"),
        ("n;m;t\n1.234;2.345;0,5\n", ":n,m", "line 2: a point could mark decimals or thousands"),
        ("n;t\n15;0,5\n1,200;0,5\n", "", "line 3: a comma could mark decimals or thousands"),
        ("t,q\ntrace,trace\n1.5,2.5\n", "", "line 2: 'trace,trace' could be data"),
        ("t\n\uff11\uff0e\uff15\n2.5\n", "", "line 2: "),
        (",0,1,2\n0,1.5,2.5,0.5\n1,3.5,4.5,0.5\n", ":1,2", "names of columns or their numbers"),
    ],
)
def test_what_cannot_be_read_is_an_error_with_its_line(text, columns, phrase):
    assert phrase in read(text, columns, status=1)


@pytest.mark.parametrize(
    ("top", "first", "columns"),
    [
        ("time,850,500\n2020-01-01,", [850, 500], ":2-3"),
        ("time,0.25,0.75\n2020-01-01,", [0.25, 0.75], ":2-3"),
        ("site,850,500\nOslo,", [850, 500], ":2-3"),
        ("850,500\n", [850, 500], ""),
        ("0,1\n", [0, 1], ""),
        ("t,q\n1,1\n", [1, 1], ""),
        ("t,q\nK,1\n", None, ""),
    ],
)
def test_an_option_settles_a_line_that_could_be_a_header(top, first, columns):
    text = top + "1.5,2.5\n"
    assert "--header FILE or --no-header FILE" in read(text, columns, status=1)
    assert read(text, columns, "--header x.csv") == ROWS[:1]
    if first:
        assert read(text, columns, "--no-header ./x.csv") == [first, ROWS[0]]


def test_options_settle_a_comment_and_a_separator():
    text = "id,t,q\nA,1.5,2.5\n#B,3.5,4.5\n"
    assert "line 3: '#B,3.5,4.5' could be a comment or a row" in read(text, ":t,q", status=1)
    assert read(text, ":t,q", "--comments x.csv") == ROWS[:1]
    assert read(text, ":t,q", "--no-comments x.csv") == ROWS
    assert "--separator" in read("t\n1,5\n3,5\n", ":1", width=1, status=1)
    assert read("t\n1,5\n3,5\n", ":1", "--separator blank", width=1) == [[1.5], [3.5]]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.txt"])
@pytest.mark.parametrize("first", [[0, 1], [850, 500], [0], [1e22, np.nan]])
def test_it_reads_what_it_writes(name, first):
    values = np.array([first, [0.5, 1.5][: len(first)]])
    np.save("x.npy", values)
    neurtran("predict", identity(len(first)), "x.npy", name)
    neurtran("predict", "model.onnx", name, "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), values)


def test_a_number_beyond_the_type_is_an_error():
    Path("x.csv").write_text("1.5,1e100,2.5\n")
    assert "float32, but holds 1e+100" in neurtran("predict", dense(), "x.csv", "y.npy", status=1)


def save(name, header, values):
    np.savetxt(name, values, delimiter=",", header=header, comments="")
    return name


def predicted(*words):
    neurtran("predict", *words, "found.npy")
    return np.load("found.npy")


def test_a_checkpoint_knows_its_columns_again():
    x, y = random(8, 3), random(8, 2)
    np.save("x.npy", x)
    files = save("x.csv", "t,q,w", x), save("y.csv", "rain,snow", y)
    for name in "same.h5", "turned.h5":
        neurtran("train", dense(), *files, "--checkpoint", name)
    expected = predicted("same.h5", "x.npy")
    turned = save("turned.csv", "W,id,T,Q", np.c_[x[:, 2], range(8), x[:, :2]])
    renamed = save("renamed.csv", "a,b,c", x)
    for words in [turned], [turned + ":q,w,t"], [turned + ":1,3,4"], [renamed + ":a,b,c"], [renamed, "--by-place"]:
        np.testing.assert_array_equal(predicted("same.h5", *words), expected)
    for operand in renamed, renamed + ":1-3", turned + ":1-3", turned + ":q,id,w":
        assert "trained on the columns 't', 'q', 'w'" in neurtran("predict", "same.h5", operand, "y.npy", status=1)

    neurtran("train", "model.onnx", *files, "--checkpoint", "same.h5", "--resume")
    targets = save("targets.csv", "snow,rain", y[:, ::-1])
    neurtran("train", "model.onnx", turned, targets, "--checkpoint", "turned.h5", "--resume")
    np.testing.assert_array_equal(predicted("turned.h5", "x.csv"), predicted("same.h5", "x.npy"))


def test_variables_go_to_the_arrays_of_their_names():
    a, b = random(4, 2), random(4, 2)[::-1]
    with h5py.File("run.h5", "w") as file:
        file.update({"state/A": a, "2 b": b, "other": b})
    for second in "run.h5:2 b", "run.h5:other":
        neurtran("predict", two_by_two(), second, "run.h5:state/A", "out.h5:Sum", "./out.h5:sum")
        with h5py.File("out.h5") as file:
            np.testing.assert_array_equal([file["sum"], file["Sum"]], [a + b, a - b])
    neurtran("predict", "model.onnx", "run.h5:2 b", "run.h5:state/A", "Sum=swapped.npy", "--by-place")
    np.testing.assert_array_equal(np.load("swapped.npy"), b - a)


@pytest.mark.parametrize("operands", [("run.h5:u", "run.h5:v"), ("u.csv", "v.csv")])
def test_a_checkpoint_knows_which_input_had_which_data(operands):
    u, v = random(4, 2), random(4, 2)[::-1]
    save("u.csv", "u1,u2", u), save("v.csv", "v1,v2", v), np.save("y.npy", random(4, 1))
    with h5py.File("run.h5", "w") as file:
        file.update(u=u, v=v)
    with h5py.File("pair.h5", "w") as file:
        for number, name in enumerate("ab"):
            file.create_group(f"layers/{number}").attrs.update(op_type="Input", shape=[2], name=name)
        file.create_group("layers/2").attrs.update(op_type="Sub", inputs=[0, 1])
        file.create_group("layers/3").attrs.update(op_type="Gemm", out_features=1)
    neurtran("train", "pair.h5", *operands, "y.npy", "--checkpoint", "out.h5")
    expected = predicted("out.h5", *operands)
    np.testing.assert_array_equal(predicted("out.h5", *operands[::-1]), expected)
    assert (predicted("out.h5", *operands[::-1], "--by-place") != expected).all()
