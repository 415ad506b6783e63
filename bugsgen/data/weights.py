"""Reads a survey's design: each person's weight, and their replicate weights or their cluster."""

import math
import re

import numpy as np

from bugsgen.data.covariates import Owners
from bugsgen.data.numbers import check_marks, numbers, refuse_spreadsheet_faults
from bugsgen.data.persons import labels
from bugsgen.data.survey import Survey
from bugsgen.errors import DataError
from bugsgen.model.keys import DataKeys
from bugsgen.tables import Table

_FEWEST_UNITS = 10  # clusters or replicates; a variance from fewer is itself too uncertain


def check_survey_keys(keys: DataKeys) -> None:
    for key, other in (
        ("replicate_weights", "weight"),
        ("replicate_weights", "replicate_scale"),
        ("replicate_scale", "replicate_weights"),
    ):
        if key in keys.survey and other not in keys.survey:
            hint = ": 1 for a zone jackknife, and 0.05 for PISA's 80" if other == "replicate_scale" else ""
            raise DataError(f"{key} needs the data key {other}{hint}", keys.places.get(key))
    if keys.replicate_weights and keys.cluster:
        cause = "replicate weights already stand for the clusters; leave cluster out"
        raise DataError(cause, keys.places.get("cluster"))


def survey_columns(table: Table, keys: DataKeys) -> list[str]:
    """The names that a table's columns have, if it holds any of the design."""
    return [name for name in (keys.weight, keys.cluster) if name] + _replicates(table, keys)


def _replicates(table: Table, keys: DataKeys) -> list[str]:
    if not keys.replicate_weights:
        return []
    pattern = r"\d+".join(map(re.escape, keys.replicate_weights.split("{n}")))
    return [name for name in table.header if re.fullmatch(pattern, name, re.IGNORECASE)]


def read_survey(persons: Owners, keys: DataKeys) -> Survey:
    weights = np.ones(len(persons.names))
    if keys.weight:
        (weights,) = persons.values(
            [keys.weight], keys.places.get("weight"), _weights, "a person has one weight"
        )
        if np.count_nonzero(weights) < _FEWEST_UNITS:
            raise DataError(
                f"fewer than {_FEWEST_UNITS} persons have a weight above 0", keys.places.get("weight")
            )
    departures = _departures(persons, keys, weights) if keys.replicate_weights else None
    clusters = _clusters(persons, keys.cluster, keys) if keys.cluster else None
    return Survey(weights / weights.mean(), departures, clusters)


def _weights(table: Table, column: int) -> np.ndarray:
    refuse_spreadsheet_faults(table, column)
    check_marks(table, [column], (), large=True)
    values = numbers(table, column, ())
    is_wrong = ~np.isfinite(values) | (values < 0) | table.declared_missing(column)
    table.refuse(column, is_wrong, "is not a weight, which is a number of 0 or more")
    return values


def _departures(persons: Owners, keys: DataKeys, weights: np.ndarray) -> np.ndarray:
    place = keys.places.get("replicate_weights")
    names = max((_replicates(table, keys) for table in persons.tables), key=len)
    if len(names) < _FEWEST_UNITS:
        cause = f"{len(names)} columns are named like '{keys.replicate_weights}'"
        raise DataError(f"{cause}, and a variance needs at least {_FEWEST_UNITS}", place)
    departures = np.empty((len(weights), len(names)), np.float32)
    for at, replicate in enumerate(persons.values(names, place, _weights, "a person has one weight")):
        # Otherwise a change of unit would pass for sampling error.
        if not 0.5 < replicate.sum() / weights.sum() < 2:
            cause = (
                f"'{names[at]}' adds up to {replicate.sum():.4g}, and '{keys.weight}' to {weights.sum():.4g}"
            )
            raise DataError(f"{cause}; replicates are whole weights in the same unit, not factors", place)
        departures[:, at] = replicate - weights
    return departures * np.float32(math.sqrt(keys.replicate_scale or 1) / weights.mean())


def _clusters(persons: Owners, column: str, keys: DataKeys) -> np.ndarray:
    def read(table: Table, at: int) -> np.ndarray:
        rows, names = labels(table, at, "cluster")
        return np.array(names)[rows]

    place = keys.places.get("cluster")
    (found,) = persons.values([column], place, read, "a person is in one cluster")
    names, clusters = np.unique(found, return_inverse=True)
    if len(names) < _FEWEST_UNITS:
        cause = f"'{column}' names {len(names)} clusters, and a variance needs at least {_FEWEST_UNITS}"
        raise DataError(f"{cause}; for so few, use `group by`", place)
    return clusters
