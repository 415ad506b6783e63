"""The population's equations in the paper's notation. No user's text is in them."""

from bugsgen.model.population import Population
from bugsgen.model.priors import spell
from bugsgen.model.structure import Latent


def population_equations(population: Population) -> list[str]:
    if not population.labels:
        return []
    group = "[g]" if population.split_by else ""
    means = [f"mu_person{group}"] * population.has_means + [
        f"x[n,] beta_{name}" for name in population.regressed
    ]
    factors = dict.fromkeys(_factor(population, latent) for latent in population.entries if latent.is_factor)

    def joint(mean: str) -> str:
        return f"({', '.join(factors)}) ~ MVN({mean or 0}, {population.matrix}{group})"

    if not population.is_structured:
        return [joint(" + ".join(means))]
    lines = [_equation(population, latent) for latent in population.entries if not latent.is_factor]
    if not population.is_shifted:
        return [*lines, joint("")]
    sources = [*means, *(f"{name}{group}" for name in population.parameters_of("mu"))]
    return [*lines, joint("m[n,]"), f"the means m[n,] are from {', '.join(sources)}"]


def _factor(population: Population, latent: Latent) -> str:
    """Its variable on every occasion, and on its dimensions unless those are all."""
    index = ["n"] if latent.occasion is None else ["n", ""]
    if dimensions := latent.dimensions:
        is_whole = len(dimensions) == len(population.owners[latent].dimensions)
        index.append("" if is_whole else f"{dimensions.start + 1}:{dimensions.stop}")
    return f"{latent.name}[{','.join(index)}]"


def _entry(latent: Latent) -> str:
    when = "" if latent.occasion is None else f",{latent.occasion + 1}"
    return f"{latent.name}[n{when}{',k' if latent.dimensions else ''}]"


def _equation(population: Population, latent: Latent) -> str:
    has_mean = latent.mean == "own" or (
        latent.mean == "population" and (population.has_means or population.regressed)
    )
    terms = ["m[n,k]"] if has_mean else []
    for cause in latent.causes:
        if cause.weight is None:
            terms.append(f"loading_{latent.name}[k] {_entry(cause.factor)}")
        elif cause.weight:
            terms.append(("" if cause.weight == 1 else f"{spell(cause.weight)} ") + _entry(cause.factor))
    spread, dimensions = (
        f"sigma_{latent.name}[{'g,' if population.groups else ''}k]",
        latent.dimensions or range(1),
    )
    law = f"Normal({' + '.join(terms) or 0}, SD {spread})"
    return f"{_entry(latent)} ~ {law}, for k in {dimensions.start + 1}:{dimensions.stop}"
