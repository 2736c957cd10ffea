"""Checks the options that an object is made with. Each error names the option, its value and what to pass."""

import math
from typing import Any, get_args

from lqc_guard.errors import InputError


def require(holds: bool, option: str, value: object, expected: str) -> None:
    if not holds:
        raise InputError(f"{option}={value!r:.80} cannot be used; pass {expected}.")


def require_choice(option: str, value: object, literal: Any) -> None:
    """`literal` is the `Literal` type that lists the choices."""
    choices = get_args(literal)
    require(value in choices, option, value, f"one of {choices}")


def require_count(option: str, value: object, least: int = 1) -> None:
    require(isinstance(value, int) and value >= least, option, value, f"{least} or more")


def require_fraction(option: str, value: object) -> None:
    require(isinstance(value, int | float) and 0 <= value <= 1, option, value, "0 to 1")


def require_positive(option: str, value: object) -> None:
    require(isinstance(value, int | float) and 0 < value < math.inf, option, value, "a finite number above 0")
