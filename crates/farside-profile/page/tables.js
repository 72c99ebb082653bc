// A bar of [share, colour] parts.
function meter(parts) {
  const bar = element("div", "meter");
  for (const [share, colour] of parts.filter(([share]) => share > 0)) {
    bar.appendChild(coloured("", colour)).style.width = `${100 * share}%`;
  }
  return bar;
}

// A cell is its content, or else [class, content].
function tableRow(tag, cells) {
  return element("tr", "", ...cells.map((cell) => (Array.isArray(cell) ? element(tag, ...cell) : element(tag, "", cell))));
}

function showTimeTable() {
  const FIRST_ROWS = 12;
  const [table, more] = [byId("time"), byId("time-more")];

  function fill(isByLine, limit) {
    const entries = [...(isByLine ? job.lines : job.routines)].sort((a, b) => b.time - a.time);
    const place = (entry) => (isByLine || entry.lines === 1 ? (entry.line ?? "unknown: compile with -g") : `${entry.lines} lines`);
    const heads = [["text", "Routine"], ["text", "Called at"], "", "Of all time", "Time", "Calls", "Each", "Data", "Mean a PE", "Longest"];
    table.replaceChildren(tableRow("th", heads));
    for (const entry of entries.slice(0, limit)) {
      table.append(tableRow("td", [
        ["text code", entry.routine],
        ["text code line", place(entry)],
        meter([[entry.time / entries[0].time, ACTIVITY_COLOURS[entry.activity]]]),
        showShare(entry.time, job.profiled),
        showTime(entry.time),
        showCount(entry.calls),
        showTime(entry.time / entry.calls),
        entry.bytes ? showBytes(entry.bytes) : "",
        showTime(entry.time / job.pes),
        `${showTime(entry.most)} on ${named(entry.mostRow)}`,
      ]));
    }
    more.hidden = entries.length <= limit;
    more.textContent = `Show all ${entries.length}`;
    more.onclick = () => fill(isByLine, Infinity);
  }

  offer(byId("time-by"), ["By line", "By routine"], (chosen) => fill(chosen === 0, FIRST_ROWS));
}

function showSizes() {
  const KINDS = [
    ["Put", "puts", "#2a6fdb"],
    ["Get", "gets", "#5cc0d8"],
    ["Atomic", "atomics", "#d1608f"],
    ["Send", "active and tagged", "#7a8699"],
    ["Collective", "collectives", "#8a4fd0"],
  ].filter(([kind]) => job.sizes.some((entry) => entry.kind === kind));
  const classes = [...new Set(job.sizes.map((entry) => entry.class))].sort((a, b) => a - b);
  const name = (bits) => (bits < 2 ? showBytes(bits) : `${showBytes(2 ** (bits - 1))} to under ${showBytes(2 ** bits)}`);
  const total = (unit, bits, kind) =>
    sum(job.sizes.filter((entry) => entry.class === bits && (!kind || entry.kind === kind)), (entry) => entry[unit]);

  fillLegend(byId("kinds"), KINDS.map(([, ...entry]) => entry));
  offer(byId("sizes-unit"), ["Messages", "Bytes"], (chosen) => {
    const unit = ["messages", "bytes"][chosen];
    const most = Math.max(...classes.map((bits) => total(unit, bits)));
    const rows = classes.map((bits) => tableRow("td", [
      ["text", name(bits)],
      showCount(total("messages", bits)),
      showBytes(total("bytes", bits)),
      meter(KINDS.map(([kind, , colour]) => [total(unit, bits, kind) / most, colour])),
    ]));
    byId("sizes").replaceChildren(tableRow("th", [["text", "Size"], "Messages", "Data", ""]), ...rows);
  });
}
