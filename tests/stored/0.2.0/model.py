"""The objective of the runs that release 0.2.0 stored in this folder."""

import os
import time


def cost(p):
    with open("calls", "a") as calls:
        print(p["x"], file=calls)
    if os.path.exists("hold"):  # while the files were made: slow enough for a log, and interrupted at the 25th call
        time.sleep(0.01)
        with open("calls") as calls:
            if len(calls.readlines()) == 25:
                raise KeyboardInterrupt
    return (p["x"] - 1) ** 2 + abs(p["n"] - 3) + (p["kind"] == "b")
