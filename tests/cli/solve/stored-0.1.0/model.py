import os


def cost(x):
    if "STOP_BELOW" in os.environ and x @ x < float(os.environ["STOP_BELOW"]):
        raise KeyboardInterrupt
    return float(x @ x)
