"""`auto(…)` in a formula: a search over ordinary formulas, on a sample of the rows."""
