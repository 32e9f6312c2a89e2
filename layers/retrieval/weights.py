from .question import Kind


def weights_for(kind: Kind) -> dict[str, float]:
    return {
        "text": 3,
        "title": 2,
        "file": 3,
        "named": 3,
        "file_name": 1,
        "test": -3,
        "prose": -2,
        "derived": -3,
        "history": -3,
        "example": -2,
        "data": -2,
    }


SAME_FILE_PENALTY = {"symbol": 1, "short": 1, "long": 0.3, "report": 0.3}
