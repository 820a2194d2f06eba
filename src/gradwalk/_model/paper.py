"""A model as one column of a paper's table, by the plug-in protocol of maketables, which is never imported."""

import re
from itertools import product
from typing import TYPE_CHECKING

from .._inference import wald
from .._inference.covariance import CLASSICAL
from .._inference.estimates import BIAS
from .._runtime.text import with_repeats_numbered
from .record import FitRecord

if TYPE_CHECKING:
    from pandas import DataFrame

    from .._columns.recipe import Factor, Term

COLUMNS = {"estimate": "b", "std_error": "se", "t": "t", "p": "p", "low": "ci95l", "high": "ci95u"}


class PaperColumn(FitRecord):
    """What `maketables.ETable` asks of a model. It joins models' rows by name, so the names are pyfixest's."""

    @property
    def __maketables_coef_table__(self) -> "DataFrame":
        """The coefficients that the data decide, other than the fixed effects and their intercept."""
        from pandas import DataFrame

        estimates, fixed = self.estimates, self.estimates.fixed_effects
        names = {} if fixed else {BIAS: "Intercept"}
        for term in self.recipe.terms:
            if term not in fixed:
                names.update(zip(term.feature_names(), _row_names(term, self.recipe.formula or ""), strict=True))
        table = DataFrame(estimates.columns(), estimates.names, list(COLUMNS), float)
        table = table[table.index.isin(names) & table.estimate.notna()].rename(columns=COLUMNS)
        table = table.astype(object) if table.empty else table  # maketables cannot format an empty column of floats
        return table.set_axis(with_repeats_numbered([names[name] for name in table.index]))

    @property
    def __maketables_depvar__(self) -> str:
        return self.recipe.response

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(term.name for term in self.estimates.fixed_effects) or None

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        within = [] if self.within_r2 is None else ["r2_within"]
        return ["N", "se_type", "pseudo_r2" if self.quantile_fit else "r2", *within]

    def __maketables_stat__(self, key: str) -> float | str | None:
        """The figure that maketables knows by this key, or None."""
        covariance, quantile = self.coefficient_covariance, self.quantile_fit
        clusters = covariance.sandwich.clusters if covariance and covariance.sandwich else ()
        if covariance and key in ("fvalue", "f_pvalue"):
            test = wald.overall(self.estimates, covariance, self.r2)
            return test.F if key == "fvalue" else test.p
        if covariance and key == "se_type":
            by = covariance.kind.removeprefix("clustered by ").replace(" and ", "+", len(clusters) - 1)
            return f"by: {by}" if clusters else "iid" if covariance.kind == CLASSICAL else covariance.kind
        return {
            "N": self.rows,
            "n_clusters": clusters[0] if clusters else None,
            "r2": None if quantile else self.r2,
            "pseudo_r2": quantile.pseudo_r2 if quantile else None,
            "adj_r2": self.adjusted_r2,
            "r2_within": self.within_r2,
            "rmse": self.rmse,
            "residual_sd": self.residual_sd,
            "df_resid": self.residual_df,
            "ll": self._least_squares.log_likelihood if self._least_squares else None,
            "aic": self.aic,
            "bic": self.bic,
        }.get(key)


def _row_names(term: "Term", formula: str) -> list[str]:
    """The names of a term's features. pyfixest spells a level by how the formula wrote its category."""
    arguments = r"\s*,\s*".join(re.escape(factor.name) for factor in term.factors)
    is_in_i = bool(re.search(rf"\bi\(\s*{arguments}\s*(\)|,\s*ref\b)", formula))

    def spelt(factor: "Factor") -> list[str]:
        name = factor.name
        if factor.input.kind != "category":
            return [feature.replace("^", " ** ") if name.startswith("I(") else feature for feature in factor.features()]
        levels = [feature.removeprefix(f"{name}=") for feature in factor.features()]
        if is_in_i:
            return [f"{name}::{level}" for level in levels]
        name = f"C({name})" if f"C({name})" in formula else name
        return [f"{name}[{'' if factor.full else 'T.'}{level}]" for level in levels]

    return [":".join(names[::-1]) for names in product(*map(spelt, term.factors[::-1]))]
