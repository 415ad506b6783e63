"""All chains of a NUTS fit in one process: the density compiles once, and each chain is a thread."""

import jax
import numpy as np

from bugsgen.engines.engine import Draws
from bugsgen.engines.nuts.chain import Chain
from bugsgen.engines.nuts.compiling import for_many_fits, for_one_fit
from bugsgen.engines.nuts.density import Density
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start
from bugsgen.model.response_heads import Asymptotes

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)  # each chain computes in its own thread


class NutsSampler:
    def __init__(self, design: Design, starts: list[Start], warm_up: int, repeated: bool) -> None:
        compile_for = for_many_fits if repeated else for_one_fit
        self.density = density = Density(design, starts[0])
        compiled = compile_for(jax.value_and_grad(density.log_density), np.zeros(density.size))

        def gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = compiled(position)
            return float(value), np.asarray(slope)

        self.expand = compile_for(density.expand, np.zeros(density.size), np.zeros(density.redrawn_shape))
        # Between asymptotes a curve may grow steep without bound, and long steps diverge there.
        steep = any(isinstance(block.head, Asymptotes) for block in design.model.sides[0].blocks)
        self.chains = [
            Chain(gradient, density.position(start), warm_up, start.seed, 0.95 if steep else 0.8)
            for start in starts
        ]
        self.generators = [np.random.default_rng([start.seed, 1]) for start in starts]

    def close(self) -> None:
        for chain in self.chains:
            chain.close()

    def warm_up(self, iterations: int) -> None:
        # Taking one step from each chain in turn keeps them all running.
        for _ in range(iterations):
            for chain in self.chains:
                chain.step()

    def sample(self, count: int, stride: int) -> list[Draws]:
        kept: list[list[Draws]] = [[] for _ in self.chains]
        for _ in range(count):
            self.warm_up(stride - 1)
            for draws, chain, rng in zip(kept, self.chains, self.generators, strict=True):
                draws.append(self.expand(chain.step(), rng.standard_normal(self.density.redrawn_shape)))
        return [_block(draws, chain.stats(), stride) for draws, chain in zip(kept, self.chains, strict=True)]


def _block(draws: list[Draws], stats: Draws, stride: int) -> Draws:
    block = {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}
    block |= {name: values[stride - 1 :: stride] for name, values in stats.items()}
    # A divergence counts even where its own iteration is not kept.
    return block | {"diverging": stats["diverging"].reshape(-1, stride).sum(axis=1)}
