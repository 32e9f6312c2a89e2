"""Gives a report something to show."""


def overclaim(service, root, actor):
    """A handoff with a confident claim that is refuted, which is one sample for the actor's calibration."""
    claim = {"text": "The licence is in place", "confidence": 0.9, "for": ["file:NO-SUCH-LICENCE"]}
    fields = {"constraints": ["Keep the API."], "nextActions": ["Release."], "claims": [claim]}
    assert not service.call("handoff", {"action": "write", "root": str(root), "fields": fields, "actor": actor}).error
