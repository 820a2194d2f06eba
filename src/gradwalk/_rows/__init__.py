"""Everything a solver needs to know adds up over blocks of rows.

A *question* has `answer(block)` and an associative `merge`. A *source* has `reduce(question)`. Only blocks
know storage, only sources know where rows live, and solvers know neither.
"""
