"""One replication, whole, in the calling process: on this machine, or on a worker of a cluster."""

import gc
import hashlib
import json
import warnings
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from bugsgen.analysis.comparison import difference, ranking
from bugsgen.analysis.posterior import Posterior
from bugsgen.engines.fitting import sample
from bugsgen.engines.processes import InProcess
from bugsgen.errors import BugsgenError
from bugsgen.likelihood.preparation import design_for
from bugsgen.model.keys import SampleKeys
from bugsgen.studies.plan import Condition
from bugsgen.studies.recovery import recovery

# Times this sign, lower is better.
CRITERIA = {"elpd_loo": -1, "conditional_aic": 1, "conditional_bic": 1, "conditional_dic": 1}
_LOO_DRAWS = 400
_one_at_a_time = Lock()  # JAGS's glm module is not thread-safe, and a cluster's worker may have threads

type Record = dict[str, Any]


def derived_seed(*parts: Any) -> int:
    """It depends on these alone: not on the order of work, or on what else the study holds."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()[:7])


def replicate(
    condition: Condition, number: int, seed: int, keys: dict[str, SampleKeys], keep_draws: bool
) -> tuple[Record, dict[str, xr.DataTree]]:
    gc.collect()  # results and chains are cyclic, so those of earlier replications would pile up
    seed = derived_seed(seed, condition.labels, number)
    with _one_at_a_time, threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        true, truth = condition.scenario.draw(np.random.default_rng(seed))
        fits: dict[str, Record] = {}
        posteriors = []
        for name, model in condition.models.items():
            own = replace(keys[name], seed=derived_seed(seed, name))
            try:
                result = sample(design_for(model, true.data), own, InProcess)
            except BugsgenError as error:
                fits[name] = {"status": "failed", "message": error.cause}
                continue
            posteriors.append(posterior := Posterior(result))
            fits[name] = {
                "status": "converged" if result.attrs["converged"] else "unconverged",
                "message": result.attrs["diagnosis"],
                "cpu_seconds": result.attrs["cpu_seconds"],
                "recovery": recovery(posterior, true, truth),
            }
        comparable = not any(difference(posteriors[0].design, each.design) for each in posteriors[1:])
        if (
            comparable
            and len(posteriors) == len(fits) > 1
            and all(each.can_be_compared for each in posteriors)
        ):
            for name, row in ranking(posteriors, _LOO_DRAWS, conditional=True)[list(CRITERIA)].iterrows():
                fits[str(name)]["criteria"] = row.to_dict()
    record = {"condition": condition.labels, "replication": number, "seed": seed, "fits": fits}
    return record, {each.name: each.result for each in posteriors if keep_draws}
