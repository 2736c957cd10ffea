// The totals, the tables of rates, and the two charts.

const TOTALS = [
  ["flagged", "of answers flagged", "The evidence contradicts a part, or does not support it."],
  ["unverified", "of answers unverified", "A part could not be checked. That makes it neither right nor wrong."],
  ["supported", "of answers supported", "Every claim held, or there was none."],
  ["query_flagged", "of questions flagged", "They lack a detail, are ambiguous, or cannot be answered as they stand."],
];
const CURVES = {
  strictness: "Answers flagged at each strictness",
  sensitivity: "Questions flagged at each sensitivity",
};
const OWN_WORDS = ["fault", "kind", "need"]; // The values of the other dimensions come from the logs.
const TALLEST_COLUMN_REM = 5;

function tile([key, label, meaning]) {
  const count = report.totals[key] ?? 0;
  return element(
    "div",
    { className: `panel tile ${key}` },
    element("p", {}, element("strong", {}, percent(count, turns)), ` ${label}`),
    faint(`${number(count)} of ${number(turns)}. ${meaning}`),
  );
}

function statusBar(counts) {
  const parts = STATUSES.map((status) => {
    const part = element("span", { className: status, title: `${percent(counts[status], counts.turns)} ${status}` });
    part.style.flexGrow = counts[status] ?? 0;
    return part;
  });
  return element("div", { className: "bar" }, ...parts);
}

const tableRow = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));

function ratesOfLoggedValues(dimension, groups) {
  const header = [DIMENSIONS[dimension].name, "Turns", "", "Answers flagged", "Questions flagged"];
  const rows = groups.map(([value, counts]) => [
    element("bdi", {}, value),
    number(counts.turns),
    statusBar(counts),
    percent(counts.flagged, counts.turns),
    percent(counts.query_flagged, counts.turns),
  ]);
  return [header, rows];
}

function ratesOfOwnWords(dimension, groups) {
  const header = [DIMENSIONS[dimension].name, "Turns", "", "Of all turns"];
  const rows = groups.map(([value, counts]) => [
    element("span", {}, words(value), " ", faint(MEANINGS.get(value))),
    number(counts.turns),
    statusBar(counts),
    percent(counts.turns, turns),
  ]);
  return [header, rows];
}

function groupPanel([dimension, { title, none }]) {
  const byName = ([first], [second]) => first.localeCompare(second);
  const bySize = ([, first], [, second]) => second.turns - first.turns;
  const groups = Object.entries(report.groups[dimension] ?? {}).sort(dimension === "day" ? byName : bySize);
  const rates = OWN_WORDS.includes(dimension) ? ratesOfOwnWords : ratesOfLoggedValues;
  const [header, rows] = rates(dimension, groups);
  const table = element("table", {}, tableRow("th", header), ...rows.map((cells) => tableRow("td", cells)));
  const content = rows.length ? element("div", { className: "scrolling" }, table) : faint(none);
  return element("div", { className: "panel", id: `by-${dimension}` }, element("h3", {}, title), content);
}

function curvePanel([option, title]) {
  const { current, points } = report.curves[option];
  const most = Math.max(1, ...points.map(([, count]) => count));
  const columns = points.map(([setting, count]) => {
    const bar = element("div", { className: "column" });
    bar.style.height = `${(TALLEST_COLUMN_REM * count) / most}rem`;
    const properties = { className: setting === current ? "current" : "", title: counted(count, "turn") };
    return element("li", properties, percent(count, turns), bar, faint(String(setting)));
  });
  return element(
    "div",
    { className: "panel", id: `by-${option}` },
    element("h3", {}, title),
    element("ol", { className: "chart" }, ...columns),
    faint(`This audit's ${option} is ${current}. The other bars are estimated from the same scores.`),
  );
}

function showLeftOut() {
  const unlisted = (report.totals.error ?? 0) - report.problems.length;
  const lines = [
    ...report.notices,
    ...report.problems.map(({ place, reason }) => `${place}: ${reason}`),
    ...(unlisted ? [`${counted(unlisted, "more row")} could not be reviewed.`] : []),
  ];
  for (const line of lines) $("problems").append(element("li", {}, line));
  $("left-out").hidden = !lines.length;
}

function showSource() {
  const unnamed = report.fileCount - report.files.length;
  const files = report.files.join(", ") + (unnamed ? ` and ${counted(unnamed, "more file")}` : "");
  $("source").append(`${counted(turns, "turn")} from `, element("bdi", {}, files), ". ");
  if (report.totals.error) {
    const leftOut = `${counted(report.totals.error, "row")} could not be reviewed.`;
    $("source").append(element("a", { href: "#left-out" }, leftOut));
  }
  const unchecked = report.totals.query_unchecked;
  if (unchecked) $("source").append(` Questions that were not checked: ${number(unchecked)}.`);
}

showSource();
$("totals").append(...TOTALS.map(tile));
$("groups").append(...Object.entries(DIMENSIONS).map(groupPanel));
$("curves").append(...Object.entries(CURVES).map(curvePanel));
showLeftOut();
