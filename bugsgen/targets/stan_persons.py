"""The population's equations in Stan, for all persons at once and non-centred.

With occasions, a variable has a row for each sitting: a person on an occasion.
"""

from collections.abc import Iterator

from bugsgen.model.population import Population
from bugsgen.model.profiles import Classes, HigherOrder, Profiles
from bugsgen.model.structure import Latent
from bugsgen.rendering import number


def _span(first: int, latent: Latent) -> str:
    """The indices of a latent's entries, where they come after `first` others."""
    return f"{first + 1}:{first + len(latent.dimensions)}" if latent.dimensions else str(first + 1)


class StanPersons:
    """This spells the transformed parameters that hold the person vector."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self.errors = [at for at in range(len(population.labels)) if at not in population.factors]

    def lines(self) -> Iterator[str]:
        population, declared = self.population, set()
        for latent in sorted(population.entries, key=lambda latent: not latent.is_factor):
            node, terms = self._node(latent), list(self._terms(latent))
            is_looped = latent.is_factor and bool(population.groups)
            is_whole = node == latent.name and not is_looped
            if latent.name not in declared and not is_whole:
                yield f"{self._declaration(latent)};"
            declared.add(latent.name)
            if is_looped:
                root = self._root(latent, "group[n], ")
                yield f"for (n in 1:N) {self._node(latent, 'n')} = z[n] * {root}';"
            else:
                yield f"{self._declaration(latent) if is_whole else node} = {self._departure(latent)};"
            yield from (f"{node} += {term};" for term in terms)

    def shifts(self) -> Iterator[str]:
        """Those of the lines that add means and causes."""
        for latent in self.population.entries:
            yield from (f"{self._node(latent)} += {term};" for term in self._terms(latent))

    def _declaration(self, latent: Latent) -> str:
        rows = "N" if latent.occasion is None else f"N * {len(self.population.times)}"
        if not latent.dimensions:
            return f"vector[{rows}] {latent.name}"
        return f"matrix[{rows}, {self.population.holders[latent.name].shape[-1]}] {latent.name}"

    def _node(self, latent: Latent, person: str = ":") -> str:
        index = [person if latent.occasion is None else f"sitting[{person}, {latent.occasion + 1}]"]
        if latent.dimensions and len(latent.dimensions) < self.population.holders[latent.name].shape[-1]:
            index.append(_span(latent.dimensions[0], latent))
        return latent.name if index == [":"] else f"{latent.name}[{', '.join(index)}]"

    def _root(self, latent: Latent, group: str = "") -> str:
        """A factor's rows of the Cholesky factor."""
        first = self.population.factors.tolist().index(self.population.entries[latent][0])
        return f"L_{self.population.level}[{group}{_span(first, latent)}]"

    def _departure(self, latent: Latent) -> str:
        if self.population.classes:  # which have no one root
            return f"z[:, {_span(self.population.entries[latent][0], latent)}]"
        if latent.is_factor:
            return f"z * {self._root(latent)}'"
        first = self.errors.index(self.population.entries[latent][0])
        spread = self._by_person(f"sigma_{latent.name}", _span(0, latent))
        return f"z_error[:, {_span(first, latent)}] .* {spread}"

    def _by_person(self, name: str, span: str) -> str:
        """Some entries of a variable that each group has its own of, with a row for each person."""
        return f"{name}[group, {span}]" if self.population.groups else f"rep_matrix({name}[{span}]', N)"

    def _terms(self, latent: Latent) -> Iterator[str]:
        """Its mean and its causes."""
        population, trait = self.population, self.population.owners[latent].role.trait
        if latent.mean == "own":
            yield self._by_person(f"mu_{latent.name}", _span(0, latent))
        if latent.mean == "population" and population.has_means and not population.classes:
            yield self._by_person("mu_person", _span(population.mean_columns(latent)[0], latent))
        if latent.mean == "population" and trait in population.regressed:
            yield f"X_{trait} * beta_{trait}[:, {_span((latent.dimensions or [0])[0], latent)}]"
        for cause in latent.causes:
            if cause.weight is None:
                yield f"{self._node(cause.factor)} * loading_{latent.name}'"
            elif cause.weight:
                yield ("" if cause.weight == 1 else f"{number(cause.weight)} * ") + self._node(cause.factor)


def profile_chances(profiles: Profiles) -> list[str]:
    """Statements that set `log_chance`, of persons by profiles. A class's holds its persons' density too."""
    if isinstance(profiles, HigherOrder):
        return [
            "matrix[N, cols(pattern)] log_odds = rep_matrix(intercept_alpha', N);",
            "log_odds += theta[:, 1] * loading_alpha';",
            "log_chance = log_inv_logit(log_odds) * pattern' + log1m_inv_logit(log_odds) * (1 - pattern');",
        ]
    if not isinstance(profiles, Classes):
        return ["log_chance = rep_matrix(log(profile_share[profile_set] ./ profile_peers)', N);"]
    mean = (
        "mu_person[g] - ones_row_vector(G) * mu_person / G"
        if profiles.population.has_means
        else "zeros_row_vector(cols(z))"
    )
    return [
        "for (g in 1:G) {",
        f"  row_vector[cols(z)] centre = {mean};",
        "  for (n in 1:N) log_chance[n, g] = multi_normal_cholesky_lpdf(z[n] | centre, L_person[g]);",
        "  log_chance[:, g] += log(class_share[g]);",
        "}",
    ]
