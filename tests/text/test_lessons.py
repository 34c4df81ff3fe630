import json

import numpy as np
import pytest

from penchant.lessons.matrices import MATRIX

FIGURES = {
    "baseline": "0.3667 -1.0000 -0.4333",
    "neighbours": "-0.1129 0.7929 0.8824 -1.0000 -0.8205 3.2667 3.3333",
    "user-neighbours": "pearson shrunk",
    "svd": "48.5956 1.4555 1.1599 0.4071 0.8224 0.3973 9.9723 20.1438 9.7308",
    "lsi": "30.89 -11.49",
    "ranking": "0.3869 0.6509",
    "prize": "10.05% 10.09% 10.10% 10.06%",
}
BARE = "\n".join(" ".join(map(str, row)) for row in MATRIX)
LABELLED = "\n".join(f"r{number},{a},{b},{c}" for number, (a, b, c) in enumerate(MATRIX))


@pytest.mark.parametrize("name", FIGURES)
def test_lessons_print_the_textbook_figures(cli, name):
    printed = cli("lesson", name).out
    assert [figure for figure in FIGURES[name].split() if figure not in printed] == []
    assert json.loads(cli("lesson", name, "--format", "json").out)["steps"][0]["table"]
    assert cli("lesson", name, "--format", "csv").out.startswith("step,row,column,value")
    assert name in cli("lesson").out


def test_a_misspelt_lesson(cli):
    assert "neighbours" in cli("lesson", "neighbors", fails=True).err


@pytest.mark.parametrize(
    "content",
    [
        BARE,
        BARE.replace(" ", ","),
        "a,b,c\n" + BARE.replace(" ", ","),
        LABELLED,
        ",a,b,c\n" + LABELLED,
        "name,a,b,c\n" + LABELLED,
        "user,1,2,3\n" + LABELLED,
        "user,item,rating\n" + "\n".join(f"{row},{column},{value}" for (row, column), value in np.ndenumerate(MATRIX)),
    ],
)
def test_decompose_reads_every_layout(cli, tmp_path, content):
    (tmp_path / "m.csv").write_text(content)
    found = json.loads(cli("decompose", tmp_path / "m.csv", "--format", "json").out)
    np.testing.assert_allclose(found["singular_values"], [48.5956, 1.4555, 1.1599], atol=1e-4)
    np.testing.assert_allclose(found["basis"][0], [0.4071, 0.8224, 0.3973], atol=1e-4)


def test_decompose_truncates_and_projects(cli, tmp_path):
    (tmp_path / "m.csv").write_text(",a,b,c\n" + LABELLED)
    (tmp_path / "new.csv").write_text("b,a,c\n20,10,10\n")
    assert "20.1438" in cli("decompose", tmp_path / "m.csv", "--rank", 1).out
    assert (
        "r0,9.972"
        in cli("decompose", tmp_path / "m.csv", "--rank", 1, "--show", "approximation", "--format", "csv").out
    )
    assert "24.49" in cli("decompose", tmp_path / "m.csv", "--project", tmp_path / "new.csv").out
    (tmp_path / "m.csv").write_text("1,2,3\n4,five,6\n7,8,9\n")
    assert "line 2, column 2" in cli("decompose", tmp_path / "m.csv", fails=True).err
