"""Models as columns of maketables' tables, beside pyfixest's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw

maketables, pyfixest = pytest.importorskip("maketables"), pytest.importorskip("pyfixest")


@pytest.fixture
def panel(rng):
    firm, year = np.divmod(np.arange(900), 6)
    panel = pd.DataFrame({"firm": firm, "year": 2010 + year, "treated": firm % 2, "x": rng.uniform(1, 3, 900)})
    panel = panel.assign(g=rng.choice([*"abc"], 900), k=rng.integers(1, 4, 900), w=rng.uniform(1, 2, 900))
    return panel.assign(y=np.exp(panel.x + rng.normal(size=150)[firm] + 0.1 * year + rng.normal(size=900)))


@pytest.mark.parametrize(
    ("formula", "options", "peer_options"),
    [
        ("y ~ x + I(x**2) + g + C(k) + x:g", {}, {"vcov": "iid"}),
        ("log(y) ~ log(x) + C(year) + i(k, x) | g", {"sample_weight": "w"}, {"vcov": "iid", "weights": "w"}),
        ("log(y) ~ x + i(year, treated, ref=2012) | firm + year", {"cluster": "firm"}, {"vcov": {"CRV1": "firm"}}),
    ],
)
def test_a_saved_model_fills_the_same_cells_as_pyfixest(formula, options, peer_options, panel, tmp_path):
    gw.fit(panel, formula=formula, **options).save(tmp_path / "model.json")
    model, peer = gw.load(tmp_path / "model.json"), pyfixest.feols(formula, panel, **peer_options)
    figures = ["N", "se_type", "r2", "r2_within", "adj_r2"]
    table = maketables.ETable(
        [model, peer], model_stats=figures, show_fe=False, coef_fmt="b:.6f* (se:.6f) ci95l:.6f"
    ).df
    assert table.iloc[:, 0].tolist() == table.iloc[:, 1].tolist()
    assert_allclose(model.within_r2 or np.nan, peer._r2_within, rtol=1e-7)


def test_any_model_goes_into_latex_html_and_word(panel, tmp_path):
    models = [
        gw.fit(panel, formula="y ~ x + treated + C(firm)", cluster=["firm", "x"]),
        gw.fit(panel, formula="y ~ x + g", errors="HAC"),
        gw.fit(panel, formula="y ~ x", l2=1),
        gw.fit(panel[["x"]].to_numpy(), panel.y, loss=gw.Quantile(0.5)),
    ]
    table = maketables.ETable(models, labels={"g": "Grade"})
    rows = table.df.droplevel(0)
    assert list(rows.index[:6]) == ["x", "Grade=b", "Grade=c", "x1", "Intercept", "firm"]
    assert rows.loc["S.E. type"].tolist() == ["by: firm+x", "HAC", "-", "-"]
    assert rows.loc["firm"].tolist() == ["x", "-", "-", "-"]
    estimate = f"{models[1].weights[0]:.3f}"
    assert estimate in table.make("tex")
    assert estimate in table.make("gt").as_raw_html()
    assert any(estimate in cell.text for row in table.make("docx").tables[0].rows for cell in row.cells)


def test_fixed_effects_alone_make_a_column_with_no_coefficients(panel):
    alone, full = (gw.fit(panel, formula=formula) for formula in ("y ~ 1 | firm", "y ~ x | firm"))
    r2 = f"{1 - panel.groupby('firm').y.var(ddof=0).mean() / panel.y.var(ddof=0):.3f}"
    for models in ([alone], [alone, full]):
        table = maketables.ETable(models, model_stats=["r2"])
        assert table.df.iloc[:, 0].tolist() == [""] * (len(models) - 1) + ["x", r2]
        assert r2 in table.make("tex")
