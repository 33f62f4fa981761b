import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

from dpcore.microdata import centroids, linkage
from dpcore.microdata.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::dpcore.errors.DisclosureWarning")
MEASURED = ["age", "pay"]


@pytest.fixture
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"{n:03}" for n in range(60)],
            "land": ["NA", "DE", "null"] * 20,
            "dose": ["1.50", "1e3", "", "12345678901234567890"] * 15,
            "age": rng.integers(20, 45, 60),
            "pay": rng.normal(50, 9, 60).round(2),
        }
    )
    frame.to_csv("in.csv", index=False)
    return frame


@pytest.fixture
def run(cli, people):
    return lambda options: cli("anonymize", "in.csv", "--out", "out.csv", *options.split())


def as_typed(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return pd.DataFrame(csv.DictReader(file))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_masks_reports_and_passes_codes_through_as_typed(run, people, method):
    extra = {"recode": "--width 5", "top-bottom": "--top 40"}
    status, out, _ = run(
        f"--method {method} --columns age --seed 1 --report r.html {extra.get(method, '')}"
    )
    released, before = as_typed("out.csv").set_index("id"), as_typed("in.csv").set_index("id")
    assert status == 0 and len(released) and not released.equals(before)
    assert released.drop(columns="age").equals(before.drop(columns="age").loc[released.index])
    assert "Passed through unchanged: id, land, dose" in out
    assert "not differentially private" in out
    assert "CONFIDENTIAL" in Path("r.html").read_text(encoding="utf-8")


def test_the_command_gives_the_librarys_centroids(run, people):
    assert run("--method centroids --columns AGE,pay --strata land --k 4 --drop id")[0] == 0
    released = as_typed("out.csv")
    expected = centroids(people, MEASURED, k=4, strata="land")
    np.testing.assert_allclose(released[MEASURED].astype(float), expected[MEASURED], rtol=1e-14)
    assert "id" not in released


def test_a_column_that_the_method_left_alone_is_listed_as_unchanged(run):
    out = run("--method top-bottom --columns age,pay --top 50")[1]
    assert "Passed through unchanged: id, land, dose, age\n" in out


def test_a_european_file_gives_the_same_release(run, people):
    run("--method mdav --columns age,pay")
    clean = Path("out.csv").read_bytes()
    people.to_csv("in.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    assert run("--method mdav --columns age,pay")[0] == 0
    assert Path("out.csv").read_bytes() == clean


def test_xlsx_keeps_codes_and_formulas_as_text(run, people):
    people.assign(note="=1+1").to_csv("in.csv", index=False)
    run("--method mdav --columns pay --out out.xlsx")
    row = load_workbook("out.xlsx").active[2]
    assert [c.value for c in row if c.data_type == "s"] == ["000", "NA", "1.50", "=1+1"]


def test_a_row_with_a_missing_value_is_blanked_and_counted(run, people):
    people.assign(age=people.age.mask(people.index == 3)).to_csv("in.csv", index=False, na_rep="NA")
    assert "Values blanked: 1 in pay" in run("--method centroids --columns age,pay")[1]
    assert as_typed("out.csv").loc[3, MEASURED].tolist() == ["", ""]


def test_text_in_a_numeric_column_is_named_by_its_row(run, people):
    people.astype(str).replace({"pay": {str(people.pay[7]): "refused"}}).to_csv(
        "in.csv", index=False
    )
    status, _, error = run("--method centroids --columns age,pay")
    assert status == 2 and "in.csv, row 9, column 'pay': 'refused'" in error
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method centroid --columns age", "Did you mean 'centroids'"),
        ("--method centroids", "needs --columns"),
        ("--method centroids --columns wage", "in.csv: Unknown column 'wage'"),
        ("--method centroids --columns age --k 2", "at least 3"),
        ("--method centroids --columns age --strata id", "id=000"),
        ("--method centroids --columns age --level 1", "takes no --level"),
        ("--method centroids --columns age --drop age", "both used and dropped"),
        ("--method centroids --columns age --out in.csv", "also an input"),
        ("--method centroids --columns age --report r.html --response land", "column 'land'"),
        ("--method centroids --columns age --sensitive pay", "Add --report"),
        ("--method delete --columns id", "no row would be left"),
        ("--method recode --columns age --breaks young", "Give numbers"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, options, message):
    before = Path("in.csv").read_bytes()
    status, _, error = run(options)
    assert status == 2 and message in error
    assert {p.name: p.read_bytes() for p in Path().iterdir()} == {"in.csv": before}


def test_a_seed_is_called_unsafe_and_reaches_no_output(run):
    out = run("--method noise --columns pay --seed 987654321 --report r.html")[1]
    assert "for study only" in out
    assert "987654321" not in out + Path("r.html").read_text(encoding="utf-8")


def test_the_report_shows_every_measure_and_keeps_names_as_text(run, people, chromium):
    name = "<b>ill</b>"
    people.assign(**{name: "no"}).to_csv("in.csv", index=False)
    run(f"--method centroids --columns age,pay --sensitive {name} --report r.html")
    page = chromium.new_page()
    page.goto(Path("r.html").resolve().as_uri())
    assert page.locator("table").count() == 6
    assert page.locator("b").count() == 0
    assert page.get_by_role("rowheader", name=f"l-diversity of {name}").count() == 1
    shown = page.get_by_role("row", name="Share linked").get_by_role("cell").last.inner_text()
    expected = linkage(people, centroids(people, MEASURED), MEASURED)
    assert float(shown) == pytest.approx(expected, abs=1e-4)
