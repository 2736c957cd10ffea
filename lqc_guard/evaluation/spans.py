"""How a verifier does on labelled answers."""

from collections.abc import Sequence

from tqdm import tqdm

from lqc_guard.evaluation.report import Report
from lqc_guard.guard import Guard
from lqc_guard.training.examples import AnswerExample
from lqc_guard.training.metrics import by_language, wrong_characters

_WORST = 20
_QUOTED_CHARACTERS = 200


def evaluate_spans(report: Report, guard: Guard, examples: Sequence[AnswerExample]) -> None:
    progress = tqdm(examples, desc="Verifying", disable=None, leave=False)
    results = [guard.verify(example.question, example.answer, example.evidence) for example in progress]
    table = by_language(examples, results)
    report.figure_table("Spans, by language", table)
    with report.plot("language", "IoU") as axes:
        names = ("IoU", "mark-all IoU", "mark-none IoU")
        for offset, name in enumerate(names, -1):
            places = [place + offset / 4 for place in range(len(table))]
            axes.bar(places, [figures[name] for figures in table.values()], 1 / 4, label=name)
        axes.set_xticks(range(len(table)), list(table), parse_math=False)
    flags = [(e, span) for e, result in zip(examples, results) if not wrong_characters(e) for span in result.spans]
    report.table(
        "False flags on right answers",
        ["question", "marked", "judged against", "score"],
        (
            (example.question[:_QUOTED_CHARACTERS], span.text, span.evidence.text if span.evidence else "", span.score)
            for example, span in sorted(flags, key=lambda flag: -flag[1].score)[:_WORST]
        ),
    )
