"""What OpenBUGS has that JAGS spells another way, or lacks."""

_POSITION = "equals(1:length({0}), {1})"  # since JAGS cannot subscript a function's value

# By name and number of arguments.
RESPELLED = {
    ("ranked", 2): f"inprod(sort({{0}}), {_POSITION})",
    ("rank", 2): f"sum(step(inprod({{0}}, {_POSITION}) - {{0}}))",
    ("gammap", 2): "pgamma({1}, {0}, 1)",
    ("dggamma", 3): "dgen.gamma({0}, {1}, {2})",
    ("dgeom0", 1): "dnegbin({0}, 1)",
    ("dgeom", 1): "dnegbin({0}, 1) T(1, )",
    ("dflat", 0): "dnorm(0, 1.0E-12)",
    ("dloglik", 1): "dpois(1.0E6 - ({0}))",  # a count of 0 then has that log-likelihood, less a constant
}

REFUSED = {
    "cut": "cut() stops information from flowing back, and no posterior that JAGS can sample does that",
    **dict.fromkeys(["ode", "ode.block", "D"], "JAGS cannot solve differential equations"),
    **dict.fromkeys(["integral", "solution", "F"], "JAGS has no functionals"),
    **dict.fromkeys(
        [
            *("car.normal", "car.l1", "car.proper", "mv.car", "pois.conv"),
            *("spatial.exp", "spatial.disc", "spatial.pred", "spatial.unipred", "spatial.matern"),
        ],
        "JAGS has no spatial distributions",
    ),
    **dict.fromkeys(
        [
            *("cumulative", "density", "deviance", "post.p.value", "prior.p.value", "p.valueM"),
            *("replicate.post", "replicate.prior", "replicate.postM"),
        ],
        "JAGS has no function of a node's own distribution; name the distribution, as in pnorm(y, mu, tau)",
    ),
    **dict.fromkeys(["dgev", "dgpar", "eigen.vals"], "JAGS has nothing like it"),
}
# These mean one thing in OpenBUGS and another in JAGS, so they pass only in code that is plainly JAGS's.
AMBIGUOUS = {"dhyper": "OpenBUGS and JAGS give its arguments different meanings"}

RESERVED = {"var", "data", "model"}  # names that only OpenBUGS allows
COMMON_OPERATORS = {"<-", "+", "-", "*", "/"}  # any other is JAGS's
MULTIVARIATE = {"dmnorm", "dmt", "dmulti", "ddirich", "ddirch", "dwish"}
COUNTS = {"dpois", "dbin", "dbinom", "dnegbin", "dnbinom", "dgeom", "dgeom0"}
UNTRUNCATED = {"dunif", "dcat", "dbern"}  # on which JAGS takes no T()
