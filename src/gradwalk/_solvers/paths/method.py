"""Which method follows a path, and which moments it needs."""

from ..._rows.source import Source
from .. import select
from ..vertex import has_vertices
from .path import LassoPath, PenaltyPath, QuantilePath, RidgePath
from .problem import Problem, Searched
from .screened import Screen, ScreenedPath
from .within import WithinPath, fixed_effects

FEW_FEATURES = 256  # up to so many, Gram matrices are quickest even where there are fewer rows
MOST_IN_MEMORY = 2048  # features. Past this, paths on rows in memory need far less room than on Gram matrices
# Features past which passes that keep a large category as codes beat its Gram matrices. A lasso takes more passes.
MOST_WITH_LEVELS, LASSO_WITH_LEVELS = 500, 1500
THREADED_FEATURES = 100  # with fewer, a path takes less time than the Python around it, which threads cannot share
CROWDED = 1000  # non-zero weights. Beyond so many, a lasso's path is slow


def wants_gram(source: Source, searched: tuple[Searched, ...], *, absorbed: bool) -> bool:
    """Whether many fits are quickest on a Gram matrix. `absorbed` says that a single fit would absorb a category."""
    widest = min(select.WIDEST, max(source.rows, FEW_FEATURES))
    if searched and source.collected:
        widest = min(widest, MOST_IN_MEMORY)
    if absorbed:
        widest = min(widest, LASSO_WITH_LEVELS if "l1" in searched else MOST_WITH_LEVELS)
    return source.columns <= widest


class PathMethod:
    """The quickest way to follow one penalty's path, on a problem and on any part of its rows.

    `decomposable` says whether one decomposition is accurate enough for every l2.
    """

    def __init__(self, whole: Problem, searched: Searched, *, decomposable: bool) -> None:
        self._searched, self._decomposable, self._kind = searched, decomposable, PenaltyPath
        self._screen = self.fixed = None
        quadratic, full, source = whole.loss.quadratic, whole.moments.full, whole.source
        lasso = searched == "l1" and whole.penalty.elastic_net
        all_shrunk = whole.scale.all()
        if searched == "l2" and quadratic and whole.penalty.smooth and decomposable and all_shrunk:
            self._kind = RidgePath
        elif lasso and quadratic and full:
            self._kind = LassoPath
        elif lasso and full and has_vertices(whole.loss, whole.penalty, source.columns):
            self._kind = QuantilePath
        elif lasso and not full and source.collected and all_shrunk:
            self._screen = Screen.of(whole)
        elif quadratic and whole.penalty.elastic_net:
            self.fixed = fixed_effects(whole)

        in_stretches = self._kind is not PenaltyPath or self.fixed is not None
        compiled = (in_stretches and full) or (quadratic and self._screen is not None)
        most_nonzero = source.columns if whole.penalty.l2 else min(source.columns, whole.moments.counted)
        self.is_quick = in_stretches or (compiled and most_nonzero <= CROWDED)
        # Python's threads should share the paths, unless the time goes on passes, which have threads of their own.
        self.wants_threads = (compiled or (full and source.collected)) and source.columns >= THREADED_FEATURES

    def path(self, problem: Problem) -> PenaltyPath:
        """A new path for the problem, or for any part of its rows."""
        if self.fixed:
            if (path := WithinPath(problem, self._searched, self.fixed, self._own_path)).inner:
                return path
            self.fixed, self.is_quick = None, False  # the sums have too few digits, and each attempt costs passes
        if self._screen:
            return ScreenedPath(problem, self._screen if self._screen.serves(problem) else Screen.of(problem))
        return self._kind(problem, self._searched)

    def _own_path(self, problem: Problem) -> PenaltyPath:
        """A new path for another problem, by the method that suits that one."""
        return PathMethod(problem, self._searched, decomposable=self._decomposable).path(problem)
