"""The COCOMO family: constants, equations and their calibration."""
