"""The measurement models. Any that a module of this package declares is part of the language."""

from importlib import import_module
from pkgutil import iter_modules

from bugsgen.model.family import Family

_MODULES = [import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)]
# By their role's name and their own.
FAMILIES = {
    (each.role.name, each.name): each
    for module in _MODULES
    for each in vars(module).values()
    if isinstance(each, Family)
}
