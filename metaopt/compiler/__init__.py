"""All that deals with numba. What needs its private parts is in `fast/`: look there when a new numba breaks us."""
