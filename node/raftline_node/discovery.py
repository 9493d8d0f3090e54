"""Imports every module of a package."""

import importlib
import logging
import pkgutil
from types import ModuleType


def modules_of(package: ModuleType) -> list[ModuleType]:
    modules = []
    for found in pkgutil.iter_modules(package.__path__):
        try:
            modules.append(importlib.import_module(f"{package.__name__}.{found.name}"))
        except Exception:
            logging.exception("cannot import %s.%s", package.__name__, found.name)
    return modules
