"""All that touches numba's internals. Look here first when a new numba breaks something."""
