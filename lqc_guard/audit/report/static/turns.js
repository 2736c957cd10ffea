// The list of turns, its filters, and the buttons that mark a verdict.

const CARDS_AT_ONCE = 25;
const ROLES = { system: "System prompt", user: "User", assistant: "Assistant", tool: "Tool" };
const ACTIONS = {
  withheld: "The model's answer was withheld.",
  redacted: "Part of the model's answer was removed.",
  revised: "This is the model's second answer; its first was flagged.",
};
const NOT_LOGGED = "The text is not in the log.";
const filters = new Map();
let cardLimit = CARDS_AT_ONCE;

// Offsets count code points, and a JavaScript string counts UTF-16 units.
function shadedAnswer(card) {
  const characters = Array.from(card.answer);
  const chosen = marks.answers[card.id]?.spans?.map(([start, end]) => ({ start, end, className: "chosen" }));
  const found = [
    ...card.spans.map((span) => ({ ...span, className: "wrong" })),
    ...card.unchecked.map((span) => ({ ...span, className: "unchecked" })),
  ];
  const parts = [];
  let at = 0;
  for (const { start, end, className, score } of (chosen ?? found).sort((a, b) => a.start - b.start)) {
    const shaded = element("mark", { className }, characters.slice(Math.max(at, start), end).join(""));
    shaded.style.setProperty("--score", score ?? 1);
    parts.push(characters.slice(at, start).join(""), shaded);
    at = Math.max(at, end);
  }
  return element("p", { className: "said answer" }, ...parts, characters.slice(at).join(""));
}

// The part of the answer that the reader has selected, as offsets.
function selectedSpan(answer) {
  const selection = getSelection();
  if (selection.isCollapsed || !answer.contains(selection.anchorNode)) return null;
  const selected = selection.getRangeAt(0);
  const offset = (node, at) => {
    const before = new Range();
    before.selectNodeContents(answer);
    before.setEnd(node, at);
    return Math.min(Array.from(before.toString()).length, Array.from(answer.textContent).length);
  };
  const start = offset(selected.startContainer, selected.startOffset);
  const end = offset(selected.endContainer, selected.endOffset);
  return start < end ? [start, end] : null;
}

function quotation(passage) {
  const origin = [passage.title, passage.source].filter(Boolean).join(", ") || ROLES[passage.role] || "Evidence";
  const text = element("span", { className: "said" }, passage.text);
  return element("blockquote", {}, faint(element("bdi", {}, origin), ": "), text);
}

function finding(span) {
  const why = span.explanation || `${MEANINGS.get(span.kind) ?? "It is flagged"}.`;
  return element(
    "li",
    {},
    span.text && element("bdi", { className: "wrong" }, span.text),
    span.text && ": ",
    element("bdi", {}, why),
    span.evidence?.text && quotation(span.evidence),
  );
}

function contextDetails({ history, evidence }) {
  const earlier = history.filter(({ role, content }) => content && role !== "system" && role !== "tool");
  const given = evidence.filter(({ text, role }) => text && role !== "user");
  const quoted = [...earlier.map(({ role, content }) => ({ role, text: content })), ...given];
  const summary = element("summary", { className: "faint" }, "What the model was given");
  return quoted.length ? element("details", {}, summary, ...quoted.map(quotation)) : null;
}

function markButtons(subject, card, question, extra, redraw) {
  const mark = marks[subject][card.id];
  const button = (label, isRight) => {
    const isPressed = mark?.isRight === isRight;
    const onclick = () => {
      setMark(subject, card, isPressed ? null : { isRight, ...extra });
      redraw(`.${subject} [name=${label}]`);
    };
    return element("button", { className: "quiet", name: label, ariaPressed: String(isPressed), onclick }, label);
  };
  return element("span", { className: "marking" }, faint(question), button("Right", true), button("Wrong", false));
}

function missedKind(card, mark) {
  const options = report.kinds.map((kind) => new Option(words(kind), kind, false, kind === mark.kind));
  const onchange = (event) => setMark("queries", card, { ...mark, kind: event.target.value });
  return element("label", { className: "faint" }, "Its flaw: ", element("select", { onchange }, ...options));
}

const badge = (style, label) => element("span", { className: `badge ${style}` }, label);

function cardPart(subject, title, ...content) {
  return element("div", { className: `part ${subject}` }, element("h4", {}, title), element("div", {}, ...content));
}

function queryPart(card, redraw) {
  const isFlagged = card.query_status === "flagged";
  const mark = marks.queries[card.id];
  const canMark = card.context && card.question && card.query_status !== "unchecked";
  const need = card.query_need && `It needs: ${(MEANINGS.get(card.query_need) ?? card.query_need).toLowerCase()}.`;
  const verdict = element(
    "div",
    { className: "verdict" },
    badge(isFlagged ? "query_flagged" : "", words(card.query_kind ?? card.query_status)),
    faint(isFlagged && `${MEANINGS.get(card.query_kind) ?? "It is flagged"}. `, need, card.query_reason),
    mark && !mark.isRight && !isFlagged && missedKind(card, mark),
    canMark && markButtons("queries", card, "This verdict is", { kind: report.kinds[0] }, redraw),
  );
  const question = card.question ? element("p", { className: "said" }, card.question) : faint(NOT_LOGGED);
  return cardPart("queries", "Question", question, verdict);
}

// Each selection becomes a false span, in place of any that it overlaps.
function markSelections(answer, card, mark, redraw) {
  answer.onpointerup = () => {
    const span = selectedSpan(answer);
    if (!span) return;
    const apart = (mark.spans ?? []).filter(([start, end]) => end <= span[0] || span[1] <= start);
    setMark("answers", card, { ...mark, spans: [...apart, span] });
    redraw();
  };
}

function answerVerdict(card, redraw) {
  const hasChance = card.status === "flagged" && card.score !== null;
  // A notice is the guard's own text. As an example, it would teach the verifier wrongly.
  const holdsNotice = card.action === "withheld" || card.action === "redacted";
  const canMark = card.context && card.answer && !holdsNotice;
  const asked = card.status === "unverified" ? "The answer is" : "This verdict is";
  return element(
    "div",
    { className: "verdict" },
    badge(card.status, card.status),
    faint(hasChance ? `Chance of an error: ${percent(card.score)}` : card.reason),
    card.action && faint(ACTIONS[card.action]),
    canMark && markButtons("answers", card, asked, {}, redraw),
  );
}

function answerPart(card, redraw) {
  const mark = marks.answers[card.id];
  const answer = card.answer ? shadedAnswer(card) : faint(NOT_LOGGED);
  const missedAnError = mark && !mark.isRight && card.status !== "flagged";
  if (missedAnError) markSelections(answer, card, mark, redraw);
  const hint = "Select the false words above, or the whole answer counts as false.";
  return cardPart(
    "answers",
    "Answer",
    answer,
    card.spans.length > 0 && element("ul", { className: "findings" }, ...card.spans.map(finding)),
    answerVerdict(card, redraw),
    missedAnError && element("p", { className: "hint" }, hint),
  );
}

function cardElement(card) {
  const node = element("article", { className: "panel card" });
  const { model, day, tool } = card.groups;
  const origin = [`${card.place}, turn ${card.turn}`, ...day, ...model, ...tool].join(" · ");
  const tooLong = "This conversation is too long to show or to mark.";
  const context = card.context ? contextDetails(card.context) : faint(tooLong);
  const redraw = (focused) => {
    const parts = [faint(element("bdi", {}, origin)), queryPart(card, redraw), answerPart(card, redraw), context];
    node.replaceChildren(...parts.filter(Boolean));
    if (focused) node.querySelector(focused).focus({ preventScroll: true });
  };
  redraw();
  return node;
}

const valuesOf = (card, dimension) => (dimension === "status" ? [card.status] : card.groups[dimension]);

function matches(card) {
  const sought = $("search").value.toLowerCase();
  const passes = ([dimension, { value }]) => !value || valuesOf(card, dimension).includes(value);
  return [...filters].every(passes) && `${card.question}\n${card.answer}`.toLowerCase().includes(sought);
}

function showCards() {
  const listed = report.lists[$("list").value].map((id) => report.cards[id]);
  const matching = listed.filter(matches);
  const shown = matching.slice(0, cardLimit);
  $("cards").replaceChildren(...shown.map(cardElement));
  $("shown").textContent = `Showing ${number(shown.length)} of the ${counted(listed.length, "turn")} in this list.`;
  $("more").hidden = matching.length <= cardLimit;
}

for (const [dimension, { name }] of Object.entries({ status: { name: "Status" }, ...DIMENSIONS })) {
  const values = [...new Set(Object.values(report.cards).flatMap((card) => valuesOf(card, dimension)))].sort();
  if (!values.length) continue;
  const options = [new Option(`${name}: any`, ""), ...values.map((value) => new Option(value, value))];
  filters.set(dimension, element("select", { id: `filter-${dimension}`, ariaLabel: name }, ...options));
}
$("filters").append(...filters.values());
$("controls").oninput = () => {
  cardLimit = CARDS_AT_ONCE;
  showCards();
};
$("more").onclick = () => {
  cardLimit += CARDS_AT_ONCE;
  showCards();
};
if (!report.lists.answers.length) $("list").value = "sample";
showCards();
