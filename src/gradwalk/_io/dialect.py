"""The dialect of a text file: try every separator on its first lines, and keep the one that explains most."""

import re
from dataclasses import dataclass
from itertools import takewhile

from .._plain.spelling import option
from . import separators
from .cells import amount, decimal_mark, is_missing, is_number
from .header import SAMPLE_LINES, FirstLines, Heading
from .names import show
from .options import ReadingOptions
from .separators import COMMA, DELIMITERS, ONE_COLUMN, SPACES, WIDE_SPACES, Separator
from .table import Expected

# Long lines end the sample early, so that it still costs only milliseconds.
SAMPLE_CHARACTERS, FEWEST_LINES = 30_000, 12
MAX_COLUMNS = 50_000  # above real tables, and too few for a wrong file to fill memory
LONG_CODE = 19  # digits that an integer may not hold, and that a float would round

_PLAIN_NAME = re.compile(r"[A-Za-z]\w*(?:[ .-]\w+)*", re.ASCII).fullmatch
_PLAIN_POINT = re.compile(r"\.(?!\d{3}\b)|\b0\.|\d{4}\.").search  # one that cannot group thousands
_LIBSVM = re.compile(r"[-+.,\deE]+(?:[ \t]+(?:\d+|qid):[-+.\deE]+)+[ \t]*(?:#.*)?").fullmatch
_DELIMITED_QUOTES = re.compile(r'^"[^"\n]*"[,;\t|]', re.MULTILINE).search
_CLOCKS = re.compile(r"\S+(?:\s+\d\d?:[0-5]\d(?:\.\d+)?)+\s*").fullmatch


@dataclass(frozen=True)
class Dialect:
    """How a text file is written, as far as its first lines show."""

    separator: Separator
    heading: Heading
    decimal: str | None  # None unless it is given, or the first lines show it
    textual: frozenset[int]  # cells of a row that held more than numbers and missing values
    numeric: frozenset[int]  # cells of a row that held a number
    amounts: frozenset[int]  # cells of a row that may show the decimal mark: all but those that held only words


def find_dialect(start: str, line: int, options: ReadingOptions, expected: Expected) -> Dialect:
    """The dialect of a table that begins with the whole lines `start`, the first of which is number `line`."""
    text = _first_lines(start)
    if all(options.get(name) is None for name in ("sep", "decimal", "header")) and (plain := _plain(text, line)):
        return plain
    _refuse_libsvm(text)
    samples: dict[Separator, FirstLines] = {}
    candidates, stop = _candidates(text, options), line + text.count("\n")
    for separator in candidates:
        # Every separator is judged on the rows that start in the same lines. A quoted cell may run on below them.
        rows = list(takewhile(lambda row: row.line < stop, separator.rows(start if '"' in text else text, line)))
        if max(len(row.cells) for row in rows) > MAX_COLUMNS:
            if separator.spaced and samples:
                continue
            raise ValueError(f"the file has more than {MAX_COLUMNS:,} columns, which is the limit")
        sample = FirstLines(rows, options.get("header"), expected, separator.spaced)
        if sample.width > 1 or separator == ONE_COLUMN or separator == candidates[0]:
            samples[separator] = sample

    def rank(each: Separator) -> tuple[object, ...]:
        """A separator's merit. Between equals a delimiter wins, unless it is the decimal mark."""
        delimits = samples[each].width > 1 and not each.spaced
        return samples[each].merit, each.mark != options.get("decimal"), delimits

    separator = max(samples, key=rank)
    sample = samples[separator]
    if separator == ONE_COLUMN and not (options.get("decimal") or expected.names):
        _refuse_doubtful_column(sample)
    heading = sample.heading()
    body = [(row.cells, sample.numbers[row.line]) for row in sample.data]
    numeric = frozenset(i for _, numbers in body for i in numbers)
    others = [(i, cell) for cells, numbers in body for i, cell in enumerate(cells) if cell and i not in numbers]
    textual = frozenset(i for i, cell in others if not (is_missing(cell) and i in numeric))
    textual |= {i for cells, numbers in body for i in numbers if len(cells[i]) >= LONG_CODE and cells[i].isdecimal()}
    wordy = {i for i, cell in others if not is_missing(cell)} - numeric
    wordy -= {i for i, cell in others if amount(cell, ".") or amount(cell, ",")}
    in_numbers = (cell for cells, _ in body for i, cell in enumerate(cells) if i in sample.numeric)
    decimal = options.get("decimal") or decimal_mark(in_numbers)
    return Dialect(separator, heading, decimal, textual, numeric, frozenset(heading.positions) - wordy)


def _plain_names(text: str) -> list[str]:
    """The names in the first line, if it is nothing but plain names between commas."""
    names = text.partition("\n")[0].split(",")
    return names if 1 < len(names) <= MAX_COLUMNS and all(_PLAIN_NAME(n) and not is_missing(n) for n in names) else []


def _plain(text: str, line: int) -> Dialect | None:
    """The dialect of the commonest file, names above plain numbers between commas, found by one pattern."""
    if not (names := _plain_names(text)):
        return None
    body, width = text.partition("\n")[2], len(names)
    number = rf"-?+[0-9]{{1,{LONG_CODE - 1}}}+(?:\.[0-9]++)?+(?:e[-+]?+[0-9]++)?+"
    if not re.fullmatch(rf"(?:{number}(?:,{number}){{{width - 1}}}\n)++", body):
        return None
    heading = Heading(names, [*range(width)], width, False, False, line + 1, frozenset(range(width)))
    decimal = "." if _PLAIN_POINT(body) else None
    return Dialect(COMMA, heading, decimal, frozenset(), heading.numeric, heading.numeric)


def _refuse_libsvm(text: str) -> None:
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if 2 * sum(bool(_LIBSVM(line)) for line in lines) > len(lines) and not all(map(_CLOCKS, lines)):
        raise ValueError(
            f"the file holds LIBSVM pairs, like {show(lines[0])}, and not columns;"
            " read it with sklearn.datasets.load_svmlight_file, and fit the arrays"
        )


def _first_lines(text: str) -> str:
    """The lines to sample. A break inside quotes, as in a survey's question, does not count as a row."""
    end, rows, quotes = len(text) - len(text.lstrip("\n")), 0, 0
    for _ in range(SAMPLE_LINES):
        if end == len(text) or (rows >= FEWEST_LINES and end > SAMPLE_CHARACTERS):
            break
        start, end = end, text.find("\n", end) + 1 or len(text)
        quotes += text.count('"', start, end)
        rows += quotes % 2 == 0
    return text[:end].removesuffix("\n") + "\n"


def _candidates(text: str, options: ReadingOptions) -> list[Separator]:
    """The separators that are worth trying, in order of preference."""
    sep = options.get("sep")
    asked = None if sep is None else separators.named(sep)
    if asked and not asked.spaced:
        return [asked]
    if (
        not asked
        and (commas := len(_plain_names(text)) - 1) > 1
        and all(n.count(",") == commas for n in text.splitlines())
    ):
        return [COMMA]  # no other could explain that, and trying them would double the time for a small file
    found = [] if asked else [each for each in DELIMITERS if each.mark in text]
    if not (asked or _DELIMITED_QUOTES(text)):
        found.append(ONE_COLUMN)
    if asked or " " in text or "\t" in text:
        found += dict.fromkeys([SPACES, WIDE_SPACES, separators.aligned(_table_lines(text))])
    return found


def _table_lines(text: str) -> list[str]:
    """The lines of the names and the data. A title or a note has few numbers, and does not line up with them."""
    lines = [line for line in text.split("\n") if line.strip()]
    counts = [sum(map(is_number, line.split())) for line in lines]
    if not (positive := sorted(filter(None, counts))):
        return lines
    usual = positive[len(positive) // 2]
    data = [at for at, count in enumerate(counts) if 2 * count > usual]
    header = max((at for at in range(data[0]) if not counts[at]), default=0)
    return lines[header : data[-1] + 1]


def _refuse_doubtful_column(sample: FirstLines) -> None:
    """Refuse a lone column of cells like 1,5, whose name may be a title above two columns."""
    if sample.numeric and (body := sample.body):
        for rival in (COMMA, SPACES):
            if 2 * sum(len(rival.split(row.text)) > 1 for row in body) > len(body):
                mark = decimal_mark(row.text for row in body) or "."
                raise ValueError(
                    f"line {body[-1].line}, {show(body[-1].text)}, could be one number or several;"
                    f" for several give {option('sep', rival.mark)}, and for one give {option('decimal', mark)}"
                )
