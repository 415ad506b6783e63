"""The covariance of estimates under a survey's design (Williams and Savitsky 2021).

With weights, the likelihood's curvature H is no longer the variance J of its gradient. If P is the prior's
curvature, the estimates have the covariance inverse(H + P) (J + P) inverse(H + P). So a parameter that rests
on the prior, as the items' hierarchy does, keeps its posterior spread.
"""

import numpy as np

from bugsgen.data.survey import Tally
from bugsgen.engines.marginal.approximation import Approximation
from bugsgen.engines.marginal.posterior import positive_part


def widening(approximation: Approximation) -> np.ndarray:
    """The matrix that gives that covariance to draws in the frame's coordinates."""
    approximation.show("the survey's design")
    frame, likelihood, survey = (
        approximation.frame,
        approximation.likelihood,
        approximation.design.data.survey,
    )
    assert survey
    point = approximation.posterior.point(frame.origin)
    curvature, tally = np.zeros((len(point), len(point))), Tally(survey, len(point))
    for chunk, own, scores in likelihood.differences(approximation.everyone, approximation.level, point):
        curvature += own
        persons, places = np.unique(chunk.cohort.persons, return_index=True)  # the others fill the chunk up
        tally.add(persons, scores[:, places])
    # In the frame H + P is the identity, with H as the expansion has it. That may be a sample's.
    expansion = approximation.expansion
    prior = np.eye(len(frame.origin)) - frame.point_axes.T @ expansion.curvature @ frame.point_axes
    bread = np.linalg.inv(prior + frame.point_axes.T @ positive_part(curvature) @ frame.point_axes)
    meat = prior + frame.point_axes.T @ tally.variance() @ frame.point_axes
    sizes, vectors = np.linalg.eigh(bread @ meat @ bread)
    return (vectors * np.sqrt(sizes.clip(0))) @ vectors.T
