"""The structures of the persons' traits. Any that a module here declares is part of the language."""

from importlib import import_module
from pkgutil import iter_modules

from bugsgen.model.structure import Structure

_MODULES = [import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)]
STRUCTURES = {
    each.name: each for module in _MODULES for each in vars(module).values() if isinstance(each, Structure)
}
