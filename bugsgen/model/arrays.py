"""The types of numbers that the mathematics takes, on NumPy and JAX alike."""

from collections.abc import Mapping
from typing import Any

type Array = Any  # NumPy's or JAX's
type Values = Mapping[str, Array]  # by the name of the variable; an unused entry is 0
