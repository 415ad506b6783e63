"""The tools that a folder can be written for."""

from collections.abc import Callable
from dataclasses import dataclass

from bugsgen.errors import ModelError, unknown
from bugsgen.model.arrays import Values
from bugsgen.targets.bugs import Literal
from bugsgen.targets.bugs_dialects import Nimble, OpenBugs
from bugsgen.targets.datafiles import openbugs_list, r_dump, stan_json
from bugsgen.targets.printer import Printer
from bugsgen.targets.stan import Stan
from bugsgen.targets.tuned import Tuned


@dataclass(frozen=True)
class Target:
    """A target is another tool: its printer, its files, and the forms of code that it can run."""

    title: str
    printer: type[Printer]
    code_file: str
    script: str  # its template has the same name
    command: str
    write_values: Callable[[Values], str]
    suffix: str  # of the data and inits files
    advice: str
    coda: bool = True
    seeded_by_inits: bool = False
    tuned: type[Printer] | None = None


TARGETS = {
    "openbugs": Target(
        title="OpenBUGS",
        printer=OpenBugs,
        code_file="model.txt",
        script="script.txt",
        command="OpenBUGSCli < script.txt",
        write_values=openbugs_list,
        suffix=".txt",
        advice="In the Windows program, open script.txt and choose Model > Script. It reads from its\n"
        "working directory, so first add the line modelSetWD('C:/path/to/this/folder') at the top.\n"
        "OpenBUGS carries on after an error, so read its messages; collect refuses such a run.",
    ),
    "jags": Target(
        title="JAGS",
        printer=Literal,
        tuned=Tuned,
        code_file="model.bug",
        script="script.jags",
        command="jags script.jags",
        write_values=r_dump,
        suffix=".R",
        seeded_by_inits=True,
        advice='In R: library(rjags); load.module("glm")\n'
        'jags.model("model.bug", read.jagsdata("data.R"), read.jagsdata("inits1.R"))',
    ),
    "nimble": Target(
        title="NIMBLE",
        printer=Nimble,
        code_file="model.R",
        script="run.R",
        command="Rscript run.R",
        write_values=r_dump,
        suffix=".R",
        advice="It needs R with the package nimble, and a C++ compiler.",
    ),
    "stan": Target(
        title="Stan",
        printer=Stan,
        code_file="model.stan",
        script="run.sh",
        command="sh run.sh",
        write_values=stan_json,
        suffix=".json",
        coda=False,
        advice="It needs CmdStan, in the folder that the variable CMDSTAN names. In CmdStanPy:\n"
        'CmdStanModel(stan_file="model.stan").sample(data="data.json", inits="inits1.json")',
    ),
}


def printer_for(to: str, tuned: bool) -> type[Printer]:
    if to not in TARGETS:
        raise ModelError(unknown("target", to, TARGETS))
    target = TARGETS[to]
    if not tuned:
        return target.printer
    if target.tuned is None:
        raise ModelError(f"{target.title} has no tuned form: that form is built on JAGS's glm module")
    return target.tuned
