"""Whether a posterior can be trusted: R-hat and effective sample size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from bugsgen.analysis.accuracy import Accuracy
from bugsgen.analysis.parameters import scalar_parameters
from bugsgen.errors import ConvergenceWarning, warn

FEWEST_DRAWS = 8
_TAIL = 0.055  # of ArviZ's default 89% interval, so that `az.summary` shows the same tail ESS
_CLOSELY_CHECKED = 100  # persons' traits
_CHUNK_NUMBERS = 2**22


@dataclass(frozen=True)
class Standard:
    """A standard is what every parameter must reach. From ArviZ's ESS upwards, its R-hat holds too."""

    ess: int

    @property
    def r_hat(self) -> float:
        return 1.01 if self.ess >= ARVIZ.ess else 1.05

    def __str__(self) -> str:
        name = {ARVIZ: "ArviZ's", PAPER: "the paper's"}.get(self, "the stated")
        return f"{name} standard (R-hat < {self.r_hat}, bulk and tail ESS >= {self.ess})"


ARVIZ, PAPER = Standard(400), Standard(100)


def standard_for(engine: str, ess: int | None) -> Standard:
    """Unless an ESS is stated, NUTS is held to ArviZ's standard, and the Gibbs samplers to the paper's."""
    if ess is not None:
        return Standard(ess)
    return ARVIZ if engine in ("nuts", "marginal", "stan") else PAPER


def mixing(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rank-normalised split R-hat, bulk ESS and tail ESS of (parameter, chain, draw). NaN where undefined."""
    count, chains, length = draws.shape
    if length < FEWEST_DRAWS:
        return np.full(count, np.nan), np.full(count, np.nan), np.full(count, np.nan)
    # ArviZ gives one chain no R-hat, so compare its halves.
    compared = draws if chains > 1 else draws[:, 0, length % 2 :].reshape(count, 2, -1)
    with np.errstate(all="ignore"):
        return (
            array_stats.rhat(compared),
            array_stats.ess(draws, method="bulk"),
            array_stats.ess(draws, method="tail", prob=_TAIL),
        )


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
    """A diagnosis says how each row of the summary has mixed, against a standard."""

    labels: list[str]
    r_hat: np.ndarray
    bulk: np.ndarray
    tail: np.ndarray
    standard: Standard
    divergences: int

    @property
    def ess(self) -> np.ndarray:
        return np.minimum(self.bulk, self.tail)

    @property
    def failing(self) -> np.ndarray:
        """The positions of the parameters that miss a criterion, worst first. NaN is a miss."""
        missed = np.flatnonzero(~((self.r_hat < self.standard.r_hat) & (self.ess >= self.standard.ess)))
        return missed[np.argsort(np.nan_to_num(self.ess[missed]), kind="stable")]

    @property
    def converged(self) -> bool:
        return not len(self.failing) and not self.divergences

    @property
    def extremes(self) -> str:
        return (
            f"largest R-hat {self.r_hat.max():.3f}, "
            f"smallest ESS {self.bulk.min():.0f} (bulk) and {self.tail.min():.0f} (tail)"
        )

    def __str__(self) -> str:
        if self.converged:
            return f"Converged to {self.standard}: {self.extremes}."
        causes = []
        if self.divergences:
            causes.append(f"{self.divergences} draws followed a divergence, so estimates may be biased.")
        if len(self.failing):
            worst = "; ".join(
                f"{self.labels[at]} (R-hat {self.r_hat[at]:.3f}, ESS {self.ess[at]:.0f})"
                for at in self.failing[:5]
            )
            causes.append(
                f"{len(self.failing)} of {len(self.labels)} parameters miss {self.standard}. Worst: {worst}."
            )
        return " ".join(["Not converged:", *causes])


def diagnose(result: xr.DataTree, standard: Standard, only: Sequence[str] = ()) -> Diagnosis:
    labels, draws = scalar_parameters(result)
    if chosen := [at for at, label in enumerate(labels) if label in only]:
        labels, draws = [labels[at] for at in chosen], draws[chosen]
    divergences = (
        int(result.children["sample_stats"].dataset["diverging"].sum()) if "sample_stats" in result else 0
    )
    return Diagnosis(labels, *mixing(draws), standard, divergences)


def persons_have_mixed(result: xr.DataTree, standard: Standard) -> bool:
    """Whether the persons' traits meet the standard too, as `az.diagnose` asks.

    Ranking the draws of every person would take as long as the fit, so only the least mixed are ranked.
    """
    posterior, suspects = result.children["posterior"].dataset, []
    for variable in posterior.data_vars.values():
        if "person" in variable.dims and not {"attribute", "class"} & set(
            variable.dims
        ):  # 0s and 1s have no ranks
            draws = variable.values.reshape(*variable.shape[:2], -1)
            chunks = np.array_split(draws, -(-draws.size // _CHUNK_NUMBERS), axis=2)
            disagreement = np.concatenate([_disagreement(chunk) for chunk in chunks])
            suspects.append(draws[..., np.argsort(-disagreement)[:_CLOSELY_CHECKED]])
    if not suspects:
        return True
    r_hat, bulk, _ = mixing(np.moveaxis(np.concatenate(suspects, axis=2), 2, 0))
    return bool((r_hat < standard.r_hat).all() and (bulk >= standard.ess).all())


def _disagreement(draws: np.ndarray) -> np.ndarray:
    """The share of variance between half chains, in value or in spread, of (chain, draw, parameter)."""
    halves = draws[:, draws.shape[1] % 2 :].reshape(2 * len(draws), -1, draws.shape[2])
    # The root makes a normal's distances about normal again, as their ranks would.
    spread = np.sqrt(abs(halves - halves.mean(axis=(0, 1))))
    return np.maximum(*(each.mean(axis=1).var(axis=0) / each.var(axis=(0, 1)) for each in (halves, spread)))


def judge(result: xr.DataTree, standard: Standard, advice: str = "") -> xr.DataTree:
    """Store the verdict in a finished result, and warn if it is bad. It covers any approximation too."""
    diagnosis = diagnose(result, standard)
    converged, sentences = diagnosis.converged, [str(diagnosis)]
    if accuracy := Accuracy.of(result):
        sentences = [*sentences, str(accuracy)] if accuracy.suffices or not converged else [str(accuracy)]
        converged &= accuracy.suffices
    if advice and not converged:
        sentences.append(f"Note: {advice}.")
    result.attrs.update(converged=int(converged), diagnosis=" ".join(sentences))  # netCDF has no bool
    if not converged:
        warn(result.attrs["diagnosis"], ConvergenceWarning)
    return result
