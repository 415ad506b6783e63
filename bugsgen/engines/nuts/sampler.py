"""All chains of a NUTS fit in one process: the density compiles once, and each chain is a thread."""

from collections.abc import Sequence

import jax
import numpy as np

from bugsgen.engines.engine import Draws
from bugsgen.engines.nuts.chain import Chain
from bugsgen.engines.nuts.compiling import for_many_fits, for_one_fit
from bugsgen.engines.nuts.density import Density
from bugsgen.likelihood.design import Design
from bugsgen.likelihood.starts import Start


def _processor() -> jax.Device:
    """The CPU, set to compute in each chain's own thread, which halves the time of a gradient.

    JAX reads that setting once, as it starts, so the process gets its own value back.
    """
    setting = "jax_cpu_enable_async_dispatch"
    before = jax.config.values[setting]
    jax.config.update(setting, False)
    device = jax.devices("cpu")[0]
    jax.config.update(setting, before)
    return device


class NutsSampler:
    """The chains of one fit, tuned for the first of `acceptances`, and for the next on each retry."""

    def __init__(
        self, design: Design, starts: list[Start], warm_up: int, acceptances: Sequence[float], repeated: bool
    ) -> None:
        compile_for = for_many_fits if repeated else for_one_fit
        # For this block alone, since a cluster's worker may run other people's JAX code too.
        with jax.enable_x64(True), jax.default_device(_processor()):
            self.density = density = Density(design, starts[0])
            compiled = compile_for(jax.value_and_grad(density.log_density), np.zeros(density.size))
            self.expand = compile_for(density.expand, np.zeros(density.size), np.zeros(density.redrawn_shape))

        def gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
            with jax.enable_x64(True):  # the setting is each thread's own
                value, slope = compiled(position)
            return float(value), np.asarray(slope)

        self.acceptances = iter(acceptances)
        first = next(self.acceptances)
        self.chains = [
            Chain(gradient, density.position(start), warm_up, start.seed, first) for start in starts
        ]
        self.generators = [np.random.default_rng([start.seed, 1]) for start in starts]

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
                draws.append(self.expand(chain.step(), rng.standard_normal(self.density.redrawn_shape)))
        return [_block(draws, chain.stats(), stride) for draws, chain in zip(kept, self.chains, strict=True)]


def _block(draws: list[Draws], stats: Draws, stride: int) -> Draws:
    block = {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}
    block |= {name: values[stride - 1 :: stride] for name, values in stats.items()}
    # A divergence counts even where its own iteration is not kept.
    return block | {"diverging": stats["diverging"].reshape(-1, stride).sum(axis=1)}
