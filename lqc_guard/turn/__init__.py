"""One turn of a conversation, and all policy on it. Hosts only carry messages to and from it."""

from lqc_guard.turn.policy import OnFlagged, OnUnverified, Policy
from lqc_guard.turn.replies import Delivery, Draft, Progress, Revision
from lqc_guard.turn.turn import NOT_PROSE, Turn

__all__ = ["NOT_PROSE", "Delivery", "Draft", "OnFlagged", "OnUnverified", "Policy", "Progress", "Revision", "Turn"]
