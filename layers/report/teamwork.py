"""What a report says of plans, reviews and the room. These are counts alone, so a blind review stays blind."""

from collections import Counter
from pathlib import Path

from ...vaults.journal.pending import read_with_pending
from ...vaults.journal.store import Journal
from ..plan_records import CheckedPlan
from ..review.debate import Phase, Standing
from ..review.judging import read_reviews
from ..room.records import Collision, RoomNote
from ..room.seats import live_seats
from .figures import PlanFigures, ReviewFigures, RoomFigures, Teamwork


def teamwork_figures(home: Path, journal: Journal, since: float) -> Teamwork:
    """Counts what all the repository's worktrees have recorded since that time."""
    plans = [entry.record for entry in journal.read(CheckedPlan) if entry.time >= since]
    room = [entry.record for entry in read_with_pending(journal, RoomNote, Collision) if entry.time >= since]
    return Teamwork(
        plans=PlanFigures(
            checked=len(plans),
            refused=sum(bool(plan.rules) for plan in plans),
            rules=dict(Counter(rule for plan in plans for rule in plan.rules).most_common()),
        ),
        reviews=_review_figures(journal, since),
        room=RoomFigures(
            at_work=len(live_seats(home, journal.root)),
            notes=sum(isinstance(record, RoomNote) for record in room),
            collisions=sum(isinstance(record, Collision) for record in room),
        ),
    )


def _review_figures(journal: Journal, since: float) -> ReviewFigures:
    reviews = [review for review in read_reviews(journal) if review.time >= since]
    claims = [claim for review in reviews for claim in review.claims]
    return ReviewFigures(
        opened=len(reviews),
        blind=sum(review.phase is Phase.BLIND for review in reviews),
        finished=sum(review.phase is Phase.FINISHED for review in reviews),
        claims={standing: sum(claim.standing is standing for claim in claims) for standing in Standing},
        disputed=sum(claim.is_disputed for claim in claims),
        conceded=sum(claim.is_conceded for claim in claims),
        capitulations=sum(review.capitulated(name) for review in reviews for name in review.reviewers),
    )
