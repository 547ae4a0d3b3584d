"""A plain function, and all that it reads, in a form that numba compiles and that keeps Python's meaning.

We work on copies, and teach numba only functions and types of our own. So the user's objects stay as they are, and so
does what numba makes of the user's other code.

    translator.py   follows what a function reads, and copies it
    source.py       finds a function's syntax tree, and compiles a changed one
    idioms.py       respells the syntax that numba lacks
    meaning.py      guards the operations whose result in numba is not Python's
    zeros.py        lets a name that starts as 0 go on as an array, or a list of zeros hold floats
    frozen.py       stands in for dicts, objects and DataFrames
    arrays.py       stands in for functions of NumPy, math and Python that numba lacks or restricts
    scientific.py   does so for SciPy
"""
