"""How many rows a block should hold. Sizes are counts of numbers, and depend on the data alone."""

ONE_BLOCK = 1 << 18  # Python's threads take longer to hand over fewer than to work on them
# Each block costs some 30 µs of Python, yet there must be enough to share out evenly.
WANTED_BLOCKS, USUAL_BLOCK, LARGEST_BLOCK = 8, 1 << 19, 1 << 21
BYTES_A_COPIED_NUMBER, SMALLEST_COPY = 1024, 1 << 15  # a block that is copied while in use is a sliver of the whole
LEAST_HEIGHT = 4  # dense rows' worth of numbers in a block: fewer would cost less than their answer
ALIGNED_ROWS, TALL_BLOCK = 64, 512  # a block this tall starts on a whole cache line and register
SPARSE_WORK = 500_000_000  # multiplications in one call, as Ctrl-C is seen only between calls
ROWS_OF_TERMS = 1 << 15  # at a time, at least: with fewer, the Python around each term takes longer than its rows
MOST_ROWS_OF_TERMS = 1 << 17  # that a square answer asks for: more would leave too few blocks to share among threads
PRODUCTS_A_ROW = 16  # of a d×d answer: taking so many through the terms' bases costs about what one more row does


def size_in_place(cells: int) -> int:
    """The size of each block of so many numbers in all, which the kernels read where they are."""
    return cells if cells <= ONE_BLOCK else min(max(cells // WANTED_BLOCKS, USUAL_BLOCK), LARGEST_BLOCK, cells // 2)


def size_of_copy(cells: int, rows: int, itemsize: int, features_in_place: bool) -> int:
    """The size of each block that must be converted for the kernels. It is larger if only y and s must."""
    size = min(max(cells * itemsize // BYTES_A_COPIED_NUMBER, SMALLEST_COPY), USUAL_BLOCK)
    return min(size * (cells // max(rows, 1) + 1) // 2, LARGEST_BLOCK) if features_in_place else size


def edges(rows: int, count: int) -> list[int]:
    """Where each of `count` nearly equal blocks starts, and where the last ends."""
    step = ALIGNED_ROWS if rows > TALL_BLOCK * count else 1
    return [*(rows * k // count // step * step for k in range(count)), rows]


def rows_of_terms(side: int) -> int:
    """The fewest rows of a term matrix that repay a square answer with this side."""
    return max(ROWS_OF_TERMS, min(side * side // PRODUCTS_A_ROW, MOST_ROWS_OF_TERMS))
