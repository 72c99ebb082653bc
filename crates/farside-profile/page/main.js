const matrixOf = (runs) => expand(runs, new Float64Array(ROWS * ROWS));

function showTotals() {
  document.title = `${job.command} – Farside profile`;
  byId("command").textContent = job.command;
  const totals = [
    ["PEs", showCount(job.pes)],
    ["Run time", showTime(job.end)],
    ["In the library", showShare(sum(job.lines, (line) => line.time), job.profiled)],
    ["Calls", showCount(sum(job.lines, (line) => line.calls))],
    ["Data", showBytes(sum(job.sizes, (size) => size.bytes))],
    ["Messages", showCount(sum(job.sizes, (size) => size.messages))],
    ...(job.crashes ? [["Crashes", showCount(job.crashes)], ["Recoveries", showCount(job.recoveries)]] : []),
    ["Exit status", `${job.status}`],
  ];
  const tile = ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value));
  byId("totals").append(...totals.map(tile));
}

function showTraffic() {
  const show = heatMap(byId("traffic"), {
    rowTitle: "from PE",
    columnTitle: "to PE",
    joint: "→",
    topColumns: "Receive the most",
    colours: ["#d5e5fb", "#7fb0ee", "#2a6fdb", "#0d2b66"],
  });
  const layers = [[job.direct, job.collective], [job.direct], [job.collective]];
  let [unit, layer] = [0, 0];
  function update() {
    const [matrix, other] = layers[layer].map((flows) => matrixOf(flows[unit]));
    other?.forEach((value, index) => (matrix[index] += value));
    show(matrix, unit === 0 ? showBytes : showCount);
  }
  offer(byId("traffic-unit"), ["Bytes", "Messages"], (chosen) => update((unit = chosen)));
  offer(byId("traffic-layer"), ["All", "Direct", "Collectives"], (chosen) => update((layer = chosen)));
}

function showWaits() {
  const show = heatMap(byId("waits"), {
    rowTitle: "PE that waits",
    columnTitle: "PE that it waits for",
    joint: "for",
    topColumns: "Most waited for",
    colours: ["#fdebc8", "#f5b544", "#d9640f", "#6e2208"],
  });
  const matrix = matrixOf(job.waited);
  const blocked = sum(job.lines.filter((line) => job.activities[line.activity] !== "transfer"), (line) => line.time);
  byId("waits-note").textContent = `${showTime(sum(matrix))} of ${showTime(blocked)} in waits, collectives and locks`;
  show(matrix, showTime);
}

// The tables come first, since they may bring a scroll bar that narrows the pictures.
showTotals();
showTimeTable();
showSizes();
showTimeline();
showTraffic();
showWaits();
