"""What the fits share: logistic regression, and writing weights back into their tables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

TOWARDS_ZERO = 0.1
STEPS = 12


def logistic(table: np.ndarray, outcomes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The weights that best give the log odds of `outcomes` from the rows of `table`, by Newton's method."""
    weights = np.zeros(table.shape[1])
    for _ in range(STEPS):
        chances = 1 / (1 + np.exp(-table @ weights))
        gradient = (shares * (chances - outcomes)) @ table + TOWARDS_ZERO * weights
        curvature = (table.T * (shares * chances * (1 - chances))) @ table + TOWARDS_ZERO * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, gradient)
    return weights


def write_weights(module: ModuleType, rows: Mapping[str, Sequence[float]], form: str) -> None:
    """Puts each row's numbers into the line of the module's table that has its name."""
    path = Path(module.__file__)
    text = path.read_text("utf-8")
    for name, row in rows.items():
        numbers = ", ".join(f"{weight + 0.0:{form}}" for weight in row)
        old_numbers = rf"[-\d. ]{{{len(format(0, form))}}}(?:,[-\d. ]+\d)*"
        text = re.sub(rf'^( +"{name}": *\(?){old_numbers}(?=\)?,)', rf"\g<1>{numbers}", text, flags=re.MULTILINE)
    path.write_text(text, "utf-8")
