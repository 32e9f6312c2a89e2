"""How one guard came out. The guards make it, and the report shows it."""

from typing import Literal

from pydantic import BaseModel

Result = Literal["pass", "fail", "skip"]


class GuardResult(BaseModel):
    """One row of the preflight."""

    id: str
    name: str
    result: Result
    reason: str
