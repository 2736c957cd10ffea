// The scripts are joined into one. Strings reach the page only as text nodes, never as markup.

const $ = (id) => document.getElementById(id);
const report = JSON.parse($("data").textContent);
const turns = report.totals.turns;

const STATUSES = ["flagged", "unverified", "supported"];
const DIMENSIONS = {
  model: { name: "Model", title: "By model", none: "The logs name no model." },
  day: { name: "Day", title: "By day (UTC)", none: "The logs give no times." },
  tool: { name: "Tool", title: "By tool called", none: "No tool was called." },
  fault: { name: "Fault", title: "What is wrong with the flagged answers", none: "No answer was flagged." },
  kind: { name: "Flaw", title: "What is wrong with the flagged questions", none: "No question was flagged." },
  need: { name: "Need", title: "What those questions need", none: "No question has a recorded need." },
};
const MEANINGS = new Map(Object.entries({
  contradicted: "The evidence says otherwise",
  unsupported: "Nothing in the evidence says so",
  unknown: "The verifier did not say",
  incomplete: "It lacks a detail",
  time_dependent: "Its answer changes over time",
  ambiguous: "It has several readings",
  false_premise: "It may rest on something false",
  unanswerable: "Nobody can know",
  referent: "What it refers to",
  choice: "Which of several is meant",
  slot: "A value, such as a date",
  material: "The text or file to work on",
  vague: "A more exact request",
  place: "The country or place",
  reading: "Which reading is meant",
}));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const faint = (...children) => element("span", { className: "faint" }, ...children);
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");

// Only none reads as 0%, and only all as 100%.
function percent(count = 0, total = 1) {
  const share = (100 * count) / total;
  if (share === 0 || share === 100) return `${share}%`;
  if (share < 0.1) return "<0.1%";
  if (share >= 99.5) return ">99%";
  return `${share.toFixed(share < 10 ? 1 : 0)}%`;
}
