// A reader's marks, and the files that they are saved as.
// A mark is { isRight, spans } for an answer and { isRight, kind } for a query, under its card's id.

const STORAGE_KEY = `lqc-guard marks ${report.id}`;

function storedMarks() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {
    return null; // A browser may refuse storage to a local file. The marks then last as long as the page.
  }
}

const marks = storedMarks() ?? { answers: {}, queries: {} };

function setMark(subject, card, mark) {
  if (mark) marks[subject][card.id] = mark;
  else delete marks[subject][card.id];
  showMarked();
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(marks));
  } catch {
    // As above.
  }
}

// Where nobody has said which words are false, the whole answer counts.
function falseSpans(card, mark) {
  const isFlagged = card.status === "flagged";
  const isFalse = isFlagged === mark.isRight;
  if (!isFalse) return [];
  const known = isFlagged ? card.spans.map(({ start, end }) => [start, end]) : mark.spans;
  return known?.length ? known : [[0, Array.from(card.answer).length]];
}

function answerExample(card, mark) {
  const { question, answer, context } = card;
  return { question, answer, evidence: context.evidence, spans: falseSpans(card, mark) };
}

function queryExample(card, mark) {
  const example = { text: card.question, history: card.context.history, tools: card.context.tools };
  const isFlagged = card.query_status === "flagged";
  const isFlawed = isFlagged === mark.isRight;
  if (!isFlawed) return { ...example, label: "clear" };
  return isFlagged ? { ...example, label: card.query_kind, need: card.query_need } : { ...example, label: mark.kind };
}

function save(subject, example, name) {
  const lines = Object.entries(marks[subject]).map(([id, mark]) => {
    const card = report.cards[id];
    return `${JSON.stringify({ ...example(card, mark), lqc_place: card.place, lqc_turn: card.turn })}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  element("a", { href, download: name }).click();
}

function showMarked() {
  const [answers, queries] = [marks.answers, marks.queries].map((marked) => Object.keys(marked).length);
  $("marked").textContent = `Marked: ${counted(answers, "answer")} and ${counted(queries, "question")}`;
  $("save-answers").disabled = !answers;
  $("save-queries").disabled = !queries;
  $("saving").hidden = !(answers + queries);
}

$("save-answers").onclick = () => save("answers", answerExample, "answer-marks.jsonl");
$("save-queries").onclick = () => save("queries", queryExample, "query-marks.jsonl");
showMarked();
