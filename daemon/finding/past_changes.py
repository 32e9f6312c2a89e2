"""Asks the index of commits which files were changed for reasons like a query's."""

import apsw

from ...layers.history.past_changes import files_changed_by_similar
from ...layers.history.question_kinds import HISTORY
from ...layers.retrieval.question import Question
from ...layers.tiers import strictest_shown
from ...vaults.errors import RefusedError
from ..context import RequestContext
from .message_indexes import with_index

_WAIT_SECONDS = 0.3
"""It is only a hint, so a long history is indexed a little with each such query, newest commits first."""


def past_changes(context: RequestContext, question: Question, private: bool) -> dict[str, float]:
    """Each file's credit from similar commits. Empty if they cannot be searched just now."""
    tier = int(strictest_shown(private))
    try:
        return with_index(
            context, HISTORY, _WAIT_SECONDS, lambda index, _: files_changed_by_similar(index, question, tier)
        )
    except (RefusedError, OSError, apsw.Error):
        return {}
