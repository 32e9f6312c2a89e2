"""How a fault of ours is logged."""

import traceback
from pathlib import Path


def describe_fault(error: BaseException) -> str:
    """Its kind and place. The message is left out, since it may quote what a user stored."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    return f"{type(error).__name__} at {' > '.join(f'{Path(f.filename).name}:{f.lineno}' for f in frames)}"
