"""All chains of a fit in one process: the density compiles once, and each chain is a thread."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from bugsgen.engines.engine import Draws
from bugsgen.engines.nuts.chain import MOST_DOUBLINGS, Chain, Gradient
from bugsgen.engines.nuts.compiling import for_many_fits, for_one_fit, on_processor
from bugsgen.engines.nuts.density import Density
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start

type Expand = Callable[[np.ndarray, np.random.Generator], Draws]  # a position into the model's variables


def with_persons(
    design: Design, starts: list[Start], warm_up: int, acceptances: Sequence[float], repeated: bool
) -> NutsSampler:
    """The sampler of the `nuts` engine."""
    compile_for = for_many_fits if repeated else for_one_fit
    with on_processor():
        density = Density(design, starts[0])
        compiled = compile_for(jax.value_and_grad(density.log_density), np.zeros(density.size))
        expanded = compile_for(density.expand, np.zeros(density.size), np.zeros(density.redrawn_shape))

    def gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = compiled(position)
        return float(value), np.asarray(slope)

    def expand(position: np.ndarray, rng: np.random.Generator) -> Draws:
        return expanded(position, rng.standard_normal(density.redrawn_shape))

    beginnings = [(density.position(start), start.seed) for start in starts]
    return NutsSampler(gradient, expand, beginnings, warm_up, acceptances)


class NutsSampler:
    """These are one fit's chains, tuned for the first of `acceptances`, and for the next on each retry."""

    def __init__(
        self,
        gradient: Gradient,
        expand: Expand,
        beginnings: Sequence[tuple[np.ndarray, int]],
        warm_up: int,
        acceptances: Sequence[float],
        doublings: int = MOST_DOUBLINGS,
    ) -> None:
        """`beginnings` are each chain's first position and its seed."""

        def in_double(position: np.ndarray) -> tuple[float, np.ndarray]:
            with jax.enable_x64(True):  # the setting is each thread's own
                return gradient(position)

        self.expand, self.acceptances = expand, iter(acceptances)
        first = next(self.acceptances)
        self.chains = [
            Chain(in_double, position, warm_up, seed, first, doublings) for position, seed in beginnings
        ]
        self.generators = [np.random.default_rng([seed, 1]) for _, seed in beginnings]

    def close(self) -> None:
        for chain in self.chains:
            chain.close()

    def shorten_steps(self) -> None:
        acceptance = next(self.acceptances)
        for chain in self.chains:
            chain.retune(acceptance)

    def warm_up(self, iterations: int) -> None:
        # Taking one step from each chain in turn keeps them all running.
        for _ in range(iterations):
            for chain in self.chains:
                chain.step()

    @jax.enable_x64(True)
    def sample(self, count: int, stride: int) -> list[Draws]:
        kept: list[list[Draws]] = [[] for _ in self.chains]
        for _ in range(count):
            self.warm_up(stride - 1)
            for draws, chain, rng in zip(kept, self.chains, self.generators, strict=True):
                draws.append(self.expand(chain.step(), rng))
        return [_block(draws, chain.stats(), stride) for draws, chain in zip(kept, self.chains, strict=True)]


def _block(draws: list[Draws], stats: Draws, stride: int) -> Draws:
    block = {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}
    block |= {name: values[stride - 1 :: stride] for name, values in stats.items()}
    # A divergence counts even where its own iteration is not kept.
    return block | {"diverging": stats["diverging"].reshape(-1, stride).sum(axis=1)}
