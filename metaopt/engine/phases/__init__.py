"""The phases of a run. Whenever the run needs work, the first of them that has some gives it."""

from metaopt.engine.phases.differences import Differences
from metaopt.engine.phases.judging import Judging
from metaopt.engine.phases.noise_check import NoiseCheck
from metaopt.engine.phases.opening import Opening
from metaopt.engine.phases.phase import Phase
from metaopt.engine.phases.searching import Searching

PHASES: tuple[type[Phase], ...] = (
    Opening,  # evaluates x0 and the first sample, which show the shape of a record
    NoiseCheck,  # evaluates one point again
    Searching,  # runs the algorithm's stages
    Judging,  # under noise, chooses the answer and measures it
    Differences,  # for a fit, takes the differences that give its standard errors
)
