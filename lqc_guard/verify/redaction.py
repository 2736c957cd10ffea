"""Replaces the flagged sentences and rows of a reply by a notice, and rewrites the verdict to match."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lqc_guard.conversation.reasoning import answer_start
from lqc_guard.results import Span, Verification
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.growing import Settled
from lqc_guard.verify.markdown import CELL_BORDER
from lqc_guard.verify.pieces import Piece, read_pieces
from lqc_guard.verify.remedies import REDACTED_NOTICE

_REMOVED = "Text that the evidence contradicts, or does not support, was removed."


class _Cut(NamedTuple):
    """A range of the reply, and the text that takes its place."""

    start: int
    end: int
    filler: str = ""
    cause: Span | None = None
    placed_at: int = 0
    """Where the filler stands in the delivered text."""


class Redaction:
    """One reply's delivered text, which only ever grows. Reasoning is left out, since it can repeat what is removed."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._handled = self._delivered = ""
        self._cuts: list[_Cut] = []

    def release(self, settled: Settled, verification: Verification) -> str:
        """The text to deliver for what has been settled since the last call."""
        return self._advance(settled.reply, settled.start, settled.pieces, verification.spans)

    def finish(self, reply: str, verification: Verification) -> tuple[str, Verification]:
        """All the delivered text, and a verdict that repeats nothing of what was removed."""
        if not reply.startswith(self._handled):
            self._forget()
        start = answer_start(reply)
        pieces = read_pieces(reply[start:], read_claims(reply[start:])) if verification.spans else []
        self._advance(reply, start, pieces, verification.spans)
        return self._delivered, self._rewritten(verification) if self._cuts else verification

    def _advance(self, reply: str, start: int, pieces: Sequence[Piece], spans: Sequence[Span]) -> str:
        at, added = len(self._handled), []
        length = len(self._delivered)
        placed = [piece._replace(start=piece.start + start, end=piece.end + start) for piece in pieces]
        for cut in [_Cut(0, start), *_cuts(reply, placed, [span for span in spans if span.end > at])]:
            if cut.end > at:
                kept = reply[at : cut.start]
                self._cuts.append(cut._replace(start=max(at, cut.start), placed_at=length + len(kept)))
                added += [kept, cut.filler]
                at, length = cut.end, length + len(kept) + len(cut.filler)
        text = "".join(added) + reply[at:]
        self._handled, self._delivered = reply, self._delivered + text
        return text

    def _rewritten(self, verification: Verification) -> Verification:
        moved = verification.with_spans_moved(self._moved)
        changes: dict[str, object] = {"scores": self._scores(verification.scores) if verification.scores else []}
        if notices := [_notice_span(cut, cut.cause) for cut in self._cuts if cut.cause]:
            # The guard may have failed after the first notices were sent.
            failure = verification.reason if verification.status == "unverified" else None
            changes |= {
                "status": "flagged",
                "reason": " ".join(filter(None, (_REMOVED, failure))),
                "spans": sorted(moved.spans + notices, key=lambda span: span.start),
                "action": "redacted",
            }
        return moved.model_copy(update=changes)

    def _moved(self, span: Span) -> Span | None:
        """What is left of the span."""
        start, end = self._place(span.start, is_end=False), self._place(span.end, is_end=True)
        text = self._delivered[start:end]
        if text == span.text:
            return span.model_copy(update={"start": start, "end": end})
        # A flagged span that lost text has its notice, and its explanation could quote that text.
        return Span(start=start, end=end, text=text, score=span.score) if text.strip() and not span.kind else None

    def _place(self, at: int, *, is_end: bool) -> int:
        """Where a position of the reply lies in the delivered text. One within a cut moves to its far side."""
        begun = bisect_right(self._cuts, at - 1 if is_end else at, key=lambda cut: cut.start)
        if not begun:
            return at
        cut = self._cuts[begun - 1]
        if is_end and at <= cut.end:
            return cut.placed_at
        return cut.placed_at + len(cut.filler) + max(0, at - cut.end)

    def _scores(self, scores: list[float]) -> list[float]:
        kept: list[float] = []
        at = 0
        for cut in self._cuts:
            kept += scores[at : cut.start] + [0.0] * len(cut.filler)
            at = cut.end
        return kept + scores[at:]


def _cuts(reply: str, pieces: Sequence[Piece], spans: Sequence[Span]) -> Iterator[_Cut]:
    """For each piece that a span touches. An LLM judge can also mark text outside any."""
    first_ending_after = partial(bisect_right, pieces, key=lambda piece: piece.end)
    for span in spans:
        nearby = pieces[first_ending_after(span.start) : first_ending_after(span.end) + 1]
        touched = [piece for piece in nearby if piece.start < span.end]
        for piece in touched:
            filler = _empty_row(reply[piece.start : piece.end]) if piece.is_row else REDACTED_NOTICE
            yield _Cut(piece.start, piece.end, filler, span)
        if not touched:
            yield _Cut(span.start, span.end, REDACTED_NOTICE, span)


def _empty_row(row: str) -> str:
    """The notice, in a row with as many cells."""
    inner_borders = CELL_BORDER.findall(row.removeprefix("|").removesuffix("|"))
    return f"| {REDACTED_NOTICE} |" + " |" * len(inner_borders)


def _notice_span(cut: _Cut, cause: Span) -> Span:
    """It keeps the kind and the evidence. An explanation could quote the removed text."""
    start = cut.placed_at + cut.filler.index(REDACTED_NOTICE)
    changes = {"start": start, "end": start + len(REDACTED_NOTICE), "text": REDACTED_NOTICE, "explanation": None}
    return cause.model_copy(update=changes)
