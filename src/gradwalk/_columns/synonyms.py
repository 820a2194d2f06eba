"""How R, statsmodels and fixest spell a formula's functions, and what to write for those that are not here."""

from math import pi

from .._io.names import Names
from .expression import Call, Column, Expression, Number, Text, depth, rewritten
from .syntax import MOST_DEEP, FormulaError

MODULES = ("np.", "numpy.", "math.")
CONSTANTS = {"TRUE": 1.0, "True": 1.0, "T": 1.0, "FALSE": 0.0, "False": 0.0, "F": 0.0, "pi": pi, "np.pi": pi}

SYNONYMS = {
    **dict.fromkeys(["factor", "as.factor", "as_factor", "as.character", "pd.Categorical"], "C"),
    **dict.fromkeys(["as.numeric", "as.double"], "I"),
    **dict.fromkeys(["absolute", "fabs"], "abs"),
    **dict.fromkeys(["if_else", "where"], "ifelse"),
    "power": "pow",
    "ns": "spline",
    "ln": "log",
    "minimum": "pmin",
    "maximum": "pmax",
    "standardize": "scale",
}

_INSTEAD = {
    "bs cr cc rcs pspline": "write spline(x, k), a natural cubic spline",
    "s lo": "write smooth(x)",
    "te ti t2": "write smooth(a):smooth(b)",
    "cut pd.cut pd.qcut": "write C((x > 10) + (x > 20)) with your own bounds, or C(floor(x/10))",
    "offset": "take it from the target, as in I(y - x) ~ z",
    "cbind c": "fit_each fits several targets, and terms are joined by +",
    "sw sw0 csw csw0 mvsw": "fit a model for each formula",
    "l f d lag lead diff L": "compute the lag, lead or difference as a column first",
    "is.na isnan": "the option impute adds a feature that marks missing values",
    "interaction": "write a:b, or a^b after the bar",
    "ordered": "write C(x), which compares each level with the first",
    "sunab": "write i(period, treated, ref=-1) for a plain event study",
    "polym": "write poly(a, k)*poly(b, k)",
    "round": "write floor(x + 0.5)",
    "ceil ceiling": "write I(-floor(-x))",
    "as.integer int": "write I(x > 3) for a comparison, or floor(x)",
    "asinh arcsinh": "write log(x + sqrt(x^2 + 1))",
    "logit qlogis": "write log(p/(1 - p))",
    "min max": "write pmin(a, b) or pmax(a, b) for the smaller or larger in each row",
    "quarter": "write C(floor((month(x) + 2)/3))",
    "wday dayofweek": "write weekday(x)",
    "Sum Helmert Poly Diff contr.sum contr.helmert contr.poly": "levels are compared with a baseline: C(x, ref=level)",
}
INSTEAD = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}


def respelt(tree: Expression, columns: Names) -> Expression:
    """The tree with our names for its functions, and the table's for its columns."""

    def respell(node: Expression) -> Expression:
        match node:
            case Call("Q", (Text(name) | Column(name),)):
                return respell(Column(name))
            case Call(function, arguments):
                for module in MODULES:
                    function = function.removeprefix(module)
                return Call(SYNONYMS.get(function, function), arguments)
            case Column(name) if columns.matches(name):
                return Column(columns.spelling(name))
            case Column(name) if name in CONSTANTS:
                return Number(CONSTANTS[name], name)
        return node

    if depth(tree) > MOST_DEEP:
        raise FormulaError(f"a term has over {MOST_DEEP} steps of arithmetic, which is the limit")
    return rewritten(tree, respell)
