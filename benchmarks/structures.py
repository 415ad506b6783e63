"""Each further statement on each engine: the smallest bulk ESS per CPU second, on data simulated from it.

With --testlets, it times `nuts` on bifactor models of 3 and of 10 testlets instead.
"""

import warnings

import click
from families import METHODS, compared

import bugsgen

_Q = "qmatrix Q { a: i1 .. i6; b: i7 .. i12; c: i13 .. i18 }\n"
_ONE = "items i1 .. i18; accuracy ~ rasch; time ~ lognormal\n"
_WAVES = "items i1 .. i8; accuracy ~ rasch; time ~ lognormal; occasions by wave, levels = [0, 1, 2, 3]\n"
_TIMES, _EASINESS = "mu_xi = 4; var(xi) = 0.25; omega = 2; ", "mu_d = 0; var(d) = 1; cor(d, xi) = -0.3; "
_TRAITS = "var(theta) = 1; var(tau) = 0.16; cor(theta, tau) = -0.3; "
_GENERAL = "var(theta[general]) = 1; var(tau) = 0.16; cor(theta[general], tau) = -0.3; "
_THIRD = "mu_{0} = {1}; var({0}) = {2}; cor(d, {0}) = 0; cor(xi, {0}) = 0; "
_TRAIT = "var({0}) = 1.5; cor(theta, {0}) = 0.3; cor(tau, {0}) = 0; "
_ATTRIBUTES = _TRAITS + "loading_alpha = 1.5; intercept_alpha = 0.2; "
# Each one's statements, and its true values.
MODELS = {
    "higher_order": (
        _Q + "accuracy ~ rasch(Q); time ~ lognormal; structure theta ~ higher_order",
        "loading_theta = 0.9; sigma_theta = 0.5; var(tau) = 0.16; cor(theta_general, tau) = -0.3",
    ),
    "testlet": (
        _Q + "accuracy ~ rasch(Q); time ~ lognormal; structure theta ~ bifactor",
        _GENERAL + "sigma_theta = 0.6",
    ),
    "bifactor": (
        _Q + "accuracy ~ twopl(Q); time ~ lognormal; structure theta ~ bifactor",
        _GENERAL + "sigma_theta = 0.8; a = lognormal(0.1, sd=0.2)",
    ),
    "occasions": (_WAVES, _TRAITS + "cor(theta, theta) = 0.7; cor(tau, tau) = 0.7; mu_person = 0.3"),
    "growth": (
        _WAVES + "structure theta ~ growth; structure tau ~ growth",
        "mu_theta_slope = 0.3; mu_tau_slope = 0.08; sigma_theta = 0.3; sigma_tau = 0.1\n"
        "Sigma_factor = [[1, 0, -0.1, 0], [0, 0.05, 0, 0.005], [-0.1, 0, 0.16, 0], [0, 0.005, 0, 0.005]]",
    ),
    "cells": (
        _ONE + "regress accuracy on x; regress time on x",
        _TRAITS + "covariate(x) = normal(0, sd=1); beta_accuracy = 0.3; beta_time = -0.1",
    ),
    "varying": (_ONE + "regress time on varying(position)", _TRAITS + "cor(tau, tau) = -0.2"),
    "dependence": (_ONE + "dependence on residual", _TRAITS + _THIRD.format("dependence", 0.3, 0.05)),
    "engagement": (
        _ONE + "engagement ~ rasch",
        _TRAITS
        + _THIRD.format("e", 2.7, 0.3)
        + _TRAIT.format("zeta")
        + "chance = 0.25; mu_rapid = 1.2; sd_rapid = 0.5",
    ),
    "omission": (_ONE + "omission ~ rasch", _TRAITS + _THIRD.format("o", -2.5, 0.3) + _TRAIT.format("nu")),
    "dina": (
        _Q + "accuracy ~ dina(Q); time ~ lognormal",
        _ATTRIBUTES + "guess = beta(4, 16); slip = beta(3, 17)",
    ),
    "lcdm": (
        _Q + "accuracy ~ lcdm(Q); time ~ lognormal",
        _ATTRIBUTES + "mu_d = -1.3; var(d) = 0.2; cor(d, xi) = 0; effect = 2.5",
    ),
    "classes": (
        _ONE + "classes 2",
        _TRAITS + "class_share = 0.6, 0.4; d = normal(0, sd=1.5); mu_person = 0.1",
    ),
}


def problem(statements, truth, persons):
    has_easiness = not any(name in statements for name in ("dina", "lcdm", "classes"))
    truth = _TIMES + _EASINESS * has_easiness + truth
    model = bugsgen.parse(f"{statements}\nsimulate {{ persons = {persons}; {truth} }}")
    return model, bugsgen.simulate(model, seed=1).data


def testlets(count, items, persons):
    """The CPU time of a cell in one gradient, from two runs that differ only in length."""
    size = items // count
    lists = "; ".join(f"t{k}: i{k * size + 1} .. i{(k + 1) * size}" for k in range(count))
    statements, truth = MODELS["bifactor"]
    model, data = problem(statements.replace(_Q, f"qmatrix Q {{ {lists} }}\n"), truth, persons)
    keys = {"engine": "nuts", "chains": 1, "seed": 1, "progress": False}
    short, long = (bugsgen.fit(model, data, draws=draws, **keys) for draws in (20, 600))
    steps = int(long["sample_stats"]["n_steps"].sum() - short["sample_stats"]["n_steps"].sum())
    seconds = long.attrs["cpu_seconds"] - short.attrs["cpu_seconds"]
    cost = 1e9 * seconds / steps / (items * persons)
    return f"{count} testlets of {size}: {cost:.1f} ns a cell, and {steps / 580:.0f} gradients a draw"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MODELS)))
@click.option("--persons", default=300)
@click.option("--seconds", default=30, help="A chain that has not converged stops after these.")
@click.option("--method", "methods", type=click.Choice(list(METHODS)), multiple=True, default=list(METHODS))
@click.option("--testlets", "times_testlets", is_flag=True)
def main(names, persons, seconds, methods, times_testlets):
    warnings.simplefilter("ignore")
    if times_testlets:
        for count, items in ((3, 18), (3, 60), (10, 60)):
            click.echo(testlets(count, items, persons))
    else:
        click.echo(
            compared({name: problem(*MODELS[name], persons) for name in names or MODELS}, seconds, methods)
        )


if __name__ == "__main__":
    main()
