"""Whether a posterior can be trusted: R-hat and effective sample size."""

import warnings
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from bugsgen.analysis.parameters import free_parameters
from bugsgen.errors import ConvergenceWarning

RHAT_LIMIT = 1.05
FEWEST_DRAWS = 8


def r_hat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat and bulk ESS of (parameter, chain, draw). NaN where undefined."""
    count, chains, length = draws.shape
    if length < FEWEST_DRAWS:
        return np.full(count, np.nan), np.full(count, np.nan)
    # ArviZ gives one chain no R-hat, so compare its halves.
    compared = draws if chains > 1 else draws[:, 0, length % 2 :].reshape(count, 2, -1)
    with np.errstate(all="ignore"):
        return array_stats.rhat(compared), array_stats.ess(draws, method="bulk")


def monte_carlo_error(draws: np.ndarray) -> np.ndarray:
    """Of each parameter's mean."""
    return array_stats.mcse(draws) if draws.shape[2] >= FEWEST_DRAWS else np.full(len(draws), np.nan)


def psrf(draws: np.ndarray) -> np.ndarray:
    """The potential scale reduction factor as Brooks and Gelman (1998) correct it. NaN for one chain."""
    count, chains, length = draws.shape
    if chains < 2 or length < 2:
        return np.full(count, np.nan)
    means, variances = draws.mean(axis=2), draws.var(axis=2, ddof=1)
    within, between = variances.mean(axis=1), means.var(axis=1, ddof=1)
    kept, added = (length - 1) / length, 1 + 1 / chains
    pooled = kept * within + added * between
    squares = (means - means.mean(axis=1, keepdims=True)) ** 2
    covariance = ((variances - within[:, None]) * squares).sum(axis=1) / (chains - 1)
    uncertainty = kept**2 * variances.var(axis=1, ddof=1) / chains + 2 * (added * between) ** 2 / (chains - 1)
    uncertainty += 2 * kept * added * covariance / chains
    with np.errstate(all="ignore"):
        freedom = 2 * pooled**2 / uncertainty
        return np.sqrt((freedom + 3) / (freedom + 1) * pooled / within)


@dataclass(frozen=True)
class Diagnosis:
    labels: list[str]
    r_hat: np.ndarray
    ess: np.ndarray
    ess_target: int
    divergences: int

    @property
    def failing(self) -> np.ndarray:
        """The positions of the parameters that miss a criterion, worst first. NaN is a miss."""
        missed = np.flatnonzero(~((self.r_hat < RHAT_LIMIT) & (self.ess >= self.ess_target)))
        return missed[np.argsort(np.nan_to_num(self.ess[missed]), kind="stable")]

    @property
    def converged(self) -> bool:
        return not len(self.failing) and not self.divergences

    @property
    def extremes(self) -> str:
        return f"largest R-hat {self.r_hat.max():.3f}, smallest bulk ESS {self.ess.min():.0f}"

    def __str__(self) -> str:
        if self.converged:
            return f"Converged: {self.extremes}."
        causes = []
        if self.divergences:
            causes.append(f"{self.divergences} draws followed a divergence, so estimates may be biased.")
        if len(self.failing):
            worst = "; ".join(
                f"{self.labels[at]} (R-hat {self.r_hat[at]:.3f}, ESS {self.ess[at]:.0f})"
                for at in self.failing[:5]
            )
            criteria = f"R-hat < {RHAT_LIMIT} or bulk ESS >= {self.ess_target}"
            causes.append(
                f"{len(self.failing)} of {len(self.labels)} parameters miss {criteria}. Worst: {worst}."
            )
        return " ".join(["Not converged:", *causes])


def diagnose(result: xr.DataTree, ess_target: int) -> Diagnosis:
    labels, draws = free_parameters(result)
    divergences = (
        int(result.children["sample_stats"].dataset["diverging"].sum()) if "sample_stats" in result else 0
    )
    return Diagnosis(labels, *r_hat_and_ess(draws), ess_target, divergences)


def judge(result: xr.DataTree, ess_target: int, advice: str = "") -> xr.DataTree:
    """Store the verdict in a finished result, and warn if it is bad."""
    diagnosis = diagnose(result, ess_target)
    verdict = f"{diagnosis} Note: {advice}." if advice and not diagnosis.converged else str(diagnosis)
    result.attrs.update(converged=int(diagnosis.converged), diagnosis=verdict)  # netCDF has no bool
    if not diagnosis.converged:
        warnings.warn(verdict, ConvergenceWarning, stacklevel=3)
    return result
