"""A sample of the persons that is large enough for every item and group, for rough work."""

import numpy as np

from bugsgen.likelihood.design import Design


def sample_weights(design: Design, cells: int, rng: np.random.Generator) -> np.ndarray:
    """For each person, how many they stand for, or 0. Each item and group keeps about so many, or all."""
    peers = design.peer_counts
    shares = np.where(peers < 1.5 * cells, 1, cells / peers)
    return (rng.random(len(shares)) < shares) / shares
