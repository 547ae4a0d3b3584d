"""The phases of a run. Whenever the run needs work, the first of them that has some gives it."""

from metaopt.engine.phases.checking import Checking, Confirming
from metaopt.engine.phases.differences import Differences
from metaopt.engine.phases.filling import Filling
from metaopt.engine.phases.judging import Judging, JudgingFront
from metaopt.engine.phases.opening import Opening
from metaopt.engine.phases.phase import Phase
from metaopt.engine.phases.searching import Agreement, Searching
from metaopt.engine.phases.slopes import Slopes

PHASES: tuple[type[Phase], ...] = (
    Opening,  # evaluates x0 and the first sample, which show the shape of a record
    Checking,  # now and then evaluates the best point again, to find noise and its size
    Agreement,  # ends a fit that has no budget, once independent descents agree
    Slopes,  # gives a descent the user's derivatives, which it first checks
    Searching,  # runs the algorithm's stages
    Judging,  # under noise, races the best points and measures the winner
    JudgingFront,  # the same for several objectives
    Differences,  # for a fit, takes the differences that give its standard errors
    Filling,  # searches side by side, wherever the others leave places in a batch empty
    Confirming,  # evaluates the answer again before it is reported
)
