"""The population's equations in the BUGS language, for person n."""

from collections.abc import Callable

from bugsgen.model.population import Population
from bugsgen.model.structure import Latent
from bugsgen.rendering import number

type Dimension = int | str  # a side's dimension, from 1, or the counter of a loop over them


def _plus(offset: int, k: Dimension) -> str:
    if isinstance(k, int):
        return str(offset + k)
    return f"{offset} + {k}" if offset > 0 else f"{k} - {-offset}" if offset else k


class BugsPersons:
    """This spells each part of a latent's equation, at one of its dimensions."""

    def __init__(self, population: Population, use: Callable[[str], str], size: Callable[[str], str]) -> None:
        self.population, self.use, self.size = population, use, size

    @property
    def group(self) -> str:
        """The first index of what each group has its own of."""
        if self.population.classes:
            return "member[n], "
        return f"{self.use('group')}[n], " if self.population.groups else ""

    def span(self, latent: Latent) -> str:
        return f"{latent.dimensions[0] + 1}:{latent.dimensions[-1] + 1}" if latent.dimensions else ""

    def within(self, latent: Latent, k: Dimension, first: int = 0) -> str:
        """The index of an array in which the latent's entries come after `first` others."""
        return _plus(int(first) - latent.dimensions[0], k) if latent.dimensions else str(first + 1)

    def factor_column(self, latent: Latent, k: Dimension) -> str:
        return self.within(
            latent, k, self.population.factors.tolist().index(self.population.entries[latent][0])
        )

    def node(self, latent: Latent, k: Dimension, name: str = "") -> str:
        """Its own node, or that of another name with the same subscripts."""
        index = ["n"] + ([] if latent.occasion is None else [str(latent.occasion + 1)])
        if latent.dimensions:
            is_trait = latent.name == self.population.owners[latent].role.trait
            index.append(str(k) if is_trait else self.within(latent, k))
        return f"{name or latent.name}[{', '.join(index)}]"

    def expected(self, latent: Latent, k: Dimension) -> str:
        """Its mean plus its causes."""
        terms = self._mean_terms(latent, k)
        for cause in latent.causes:
            if cause.weight is None:
                terms.append(
                    f"loading_{latent.name}[{self.within(latent, k)}] * {self.node(cause.factor, k)}"
                )
            elif cause.weight:
                weight = number(cause.weight) if cause.weight > 0 else f"({number(cause.weight)})"
                terms.append(("" if cause.weight == 1 else f"{weight} * ") + self.node(cause.factor, k))
        return " + ".join(terms) or "0"

    def _mean_terms(self, latent: Latent, k: Dimension) -> list[str]:
        population, trait, terms = self.population, self.population.owners[latent].role.trait, []
        if latent.mean == "own":
            terms.append(f"mu_{latent.name}[{self.group}{self.within(latent, k)}]")
        if latent.mean == "population" and population.has_means:
            column = self.within(latent, k, population.mean_columns(latent)[0])
            centre = f" - mean(mu_person[1:{self.use('G')}, {column}])" if population.classes else ""
            terms.append(f"mu_person[{self.group}{column}]{centre}")
        if latent.mean == "population" and trait in population.regressed:
            terms.append(self.effects(trait, "n", f", {k}"))
        return terms

    def effects(self, name: str, row: str, column: str = "") -> str:
        """A row of covariates times their coefficients. NIMBLE has no inprod of scalars."""
        covariates, size = self.use(f"X_{name}"), self.size(f"{name}_covariate")
        if size == "1":
            return f"{covariates}[{row}, 1] * beta_{name}[1{column}]"
        return f"inprod({covariates}[{row}, 1:{size}], beta_{name}[1:{size}{column}])"

    def precision(self, latent: Latent, k: Dimension) -> str:
        """That of its error."""
        return f"sigma_{latent.name}_inv2[{self.group}{self.within(latent, k)}]"
