"""The largest input accepted. Each limit is far above real tables, and keeps a wrong file from filling memory."""

MAX_LINE = 4_000_000  # characters in a row of a text file
MAX_COLUMNS = 50_000  # in a text file
MAX_LEVELS = 50_000  # in one column of categories
