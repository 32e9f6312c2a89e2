"""The `fold` channel: shows a file's ridge or a folder's map."""

from ..actions import Action, Actions
from ..finding.file_views import FoldRequest, fold_path
from ..finding.near_misses import fold_nearest

ACTIONS: Actions = {"fold": Action(FoldRequest, fold_path), "look": Action(FoldRequest, fold_nearest)}
