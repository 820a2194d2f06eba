"""The largest input accepted: far above real tables, and low enough that a wrong file cannot fill memory."""

MAX_LINE = 4_000_000  # characters in a row of a text file
MAX_COLUMNS = 50_000  # in a text file
MAX_EMPTY_CELLS = 4_000_000  # in the rectangle around the cells of a sheet that is nearly empty
