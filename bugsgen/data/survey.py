"""How the persons were sampled: their weights, and what gives the variance of a weighted sum."""

from dataclasses import dataclass

import numpy as np

from bugsgen.errors import ModelError
from bugsgen.model.keys import DataKeys


@dataclass(frozen=True)
class Survey:
    """A survey has each person's weight, scaled to a mean of 1, and either replicates or clusters.

    A fit needs those two alone, so a result keeps only the weights.
    """

    weights: np.ndarray
    departures: np.ndarray | None = None  # (person, replicate): from the weights, times the root of the scale
    clusters: np.ndarray | None = None  # each person's, counted from 0

    def __str__(self) -> str:
        worth = len(self.weights) / np.mean(self.weights**2)  # Kish's sample size
        said = (
            f"weights from {self.weights.min():.3g} to {self.weights.max():.3g}, worth {worth:,.0f} persons"
        )
        if self.departures is not None:
            return f"{said}; {self.departures.shape[1]:,} replicates"
        return said if self.clusters is None else f"{said}; {self.clusters.max() + 1:,} clusters"


class Tally:
    """A tally finds the variance of the weighted sum of the persons' vectors, which come a few at a time."""

    def __init__(self, survey: Survey, size: int) -> None:
        self.survey = survey
        if survey.departures is not None:
            rows = survey.departures.shape[1]
        else:
            rows = 1 if survey.clusters is None else survey.clusters.max() + 1
        self._sums = np.zeros((rows, size))  # of each replicate, of each cluster, or of all
        self._squares = np.zeros((size, size))  # where each person is a cluster

    def add(self, persons: np.ndarray, vectors: np.ndarray) -> None:
        """`vectors` has the shape (entry, person)."""
        survey, weighted = self.survey, (vectors * self.survey.weights[persons]).T
        if survey.departures is not None:
            self._sums += (vectors @ survey.departures[persons]).T
        elif survey.clusters is not None:
            np.add.at(self._sums, survey.clusters[persons], weighted)
        else:
            self._sums += weighted.sum(axis=0)
            self._squares += weighted.T @ weighted

    def variance(self) -> np.ndarray:
        if self.survey.departures is not None:
            return self._sums.T @ self._sums
        count, squares = len(self.survey.weights), self._squares
        if self.survey.clusters is not None:
            count, squares = len(self._sums), self._sums.T @ self._sums
        total = self._sums.sum(axis=0)
        return (squares - np.outer(total, total) / count) * count / (count - 1)


def refuse_survey(keys: DataKeys, unable: str) -> None:
    for key in keys.survey:
        cause = f"{unable} cannot take the data key {key}; a survey's design needs fit --engine marginal"
        raise ModelError(cause, keys.places.get(key))
