// What each PE was doing when, below the same for the whole job.
function showTimeline() {
  const [COMPUTING, ABSENT, CRASH, RECOVERY] = ["#dfe4ea", "#ffffff", "#d92d20", "#12945a"];
  const [LEFT, RIGHT, MARKS, OVERALL, GAP, AXIS] = [58, 8, 12, 44, 10, 20];
  // A picture has at most so many lanes, and up to the second number they are stacked charts.
  const [MOST_LANES, MOST_STACKED, LANES_HEIGHT] = [256, 32, 512];
  const NAMES = [...job.activities, "computing"];
  const COLOURS = [...ACTIVITY_COLOURS, COMPUTING];
  const layers = job.timeline.map((runs) => expand(runs, new Uint8Array(ROWS * job.bins)));
  const [canvas, reset] = [byId("timeline"), byId("timeline-reset")];
  // Start-up, or a part with profiling off, could otherwise take most of the width.
  const isEventful = (bin) =>
    job.incidents.some(({ at }) => Math.floor(at / job.binWidth) === bin) ||
    range(ROWS).some((row) => layers.at(-1)[row * job.bins + bin]);
  const [firstBin, lastBin] = [range(job.bins).findIndex(isEventful), range(job.bins).findLastIndex(isEventful)];
  const shown = firstBin < 0 ? range(job.bins) : range(lastBin + 1).slice(firstBin);
  const [start, duration] = [shown[0] * job.binWidth, shown.length * job.binWidth];
  // With enough digits to tell neighbouring ticks apart.
  const showInstant = (time) => showTime(time, 5);
  let view = { first: 0, end: ROWS };
  let layout;

  // For each of NAMES, its share of a bin in the rows from `first` up to `end`.
  function shares(first, end, bin) {
    const means = layers.map((layer) => {
      let total = 0;
      for (let row = first; row < end; row++) total += layer[row * job.bins + bin];
      return total / (100 * (end - first));
    });
    const [profiled, inCalls] = [means.pop(), sum(means)];
    // Several threads may be in calls at once.
    return [...means.map((mean) => mean / Math.max(1, inCalls)), Math.max(0, profiled - inCalls)];
  }

  // A pixel's colour mixes those of the parts that cover it.
  const palette = [...COLOURS, ABSENT].map(channels);
  function mix(parts) {
    const weights = [...parts, 1 - sum(parts)];
    return [0, 1, 2].map((channel) => weights.reduce((total, weight, index) => total + weight * palette[index][channel], 0));
  }

  function stack(context, first, end, top, height) {
    const bins = shown.map((bin) => shares(first, end, bin));
    paint(context, [LEFT, top, layout.width, height], shown.length, height, (y, bin) => {
      let floor = 1 + y - height;
      return mix(bins[bin].map((share) => {
        const [low, high] = [floor, (floor += share * height)];
        return Math.max(0, Math.min(high, 1) - Math.max(low, 0));
      }));
    });
  }

  const xOf = (time) => LEFT + (layout.width * (time - start)) / duration;
  const yOf = (row) => layout.top + (layout.lane * (row - view.first)) / layout.each;
  const laneRows = (lane) => [lane, lane + 1].map((at) => Math.min(view.end, view.first + at * layout.each));

  function draw() {
    const each = Math.ceil((view.end - view.first) / MOST_LANES);
    const lanes = Math.ceil((view.end - view.first) / each);
    const lane = Math.max(2, Math.min(lanes > 8 ? 16 : 26, Math.floor(LANES_HEIGHT / lanes)));
    const top = MARKS + OVERALL + GAP;
    layout = { each, lanes, lane, top, bottom: top + lanes * lane, width: canvas.clientWidth - LEFT - RIGHT };
    const context = prepare(canvas, layout.bottom + AXIS);
    stack(context, 0, ROWS, MARKS, OVERALL);
    label(context, "All PEs", LEFT - 6, MARKS + OVERALL / 2, "right");
    if (lanes <= MOST_STACKED) {
      range(lanes).forEach((at) => stack(context, ...laneRows(at), top + at * lane, lane - 2));
    } else {
      paint(context, [LEFT, top, layout.width, lanes * lane], shown.length, lanes, (at, column) => mix(shares(...laneRows(at), shown[column])));
    }
    for (const row of labelledRows(view.first, view.end, lane / each, lanes <= MOST_STACKED ? 12 : 30)) {
      label(context, `PE ${row * job.pesPerRow}`, LEFT - 6, yOf(row + 0.5), "right");
    }
    const step = roundStep((duration * 90) / layout.width);
    for (let time = Math.ceil(start / step) * step; xOf(time) < LEFT + layout.width - 20; time += step) {
      label(context, showInstant(time), xOf(time), layout.bottom + 12, "center");
      context.fillRect(xOf(time), layout.bottom, 1, 4);
    }
    job.incidents.forEach((incident) => mark(context, incident));
    canvas.classList.toggle("zooms", lanes > MOST_STACKED);
    reset.hidden = view.end - view.first === ROWS;
    byId("timeline-note").textContent =
      `Each column is ${showTime(job.binWidth)}` +
      (each * job.pesPerRow > 1 ? `, and each lane is the mean of ${each * job.pesPerRow} PEs.` : ".") +
      (lanes > MOST_STACKED ? " Click to zoom in." : "");
  }

  function mark(context, { isCrash, at, rows }) {
    const x = xOf(at);
    context.fillStyle = isCrash ? CRASH : RECOVERY;
    context.fillRect(x - (isCrash ? 1 : 0), MARKS, 1, layout.bottom - MARKS);
    // The flags point away from each other, since a recovery often follows within a pixel.
    context.fill(new Path2D(`M${x} 0v${MARKS}l${isCrash ? -9 : 9} ${-MARKS / 2}z`));
    for (const row of rows.filter((row) => isCrash && row >= view.first && row < view.end)) {
      context.beginPath();
      context.arc(x, yOf(row + 0.5), 4.5, 0, 2 * Math.PI);
      context.fill();
    }
  }

  function rowsAt(y) {
    if (y >= layout.top && y < layout.bottom) return laneRows(Math.floor((y - layout.top) / layout.lane));
    return y < layout.top ? [0, ROWS] : null;
  }

  explain(canvas, (x, y) => {
    const [rows, bin] = [rowsAt(y), shown[Math.floor(((x - LEFT) / layout.width) * shown.length)]];
    if (!rows || bin === undefined) return null;
    const parts = shares(...rows, bin).flatMap((share, index) => (share ? `${NAMES[index]} ${showShare(share, 1)}` : []));
    const near = job.incidents.filter(({ at }) => Math.abs(xOf(at) - x) < 6).slice(0, 4);
    const heading = `${named(...rows)} at ${showInstant(bin * job.binWidth)}`;
    return [heading, ...(parts.length ? parts : ["not profiled"]), ...near.map(({ text }) => text)].join("\n");
  });
  canvas.addEventListener("click", ({ offsetY }) => {
    if (layout.lanes <= MOST_STACKED || offsetY < layout.top || !rowsAt(offsetY)) return;
    const first = Math.max(0, Math.min(rowsAt(offsetY)[0] - MOST_STACKED / 2, ROWS - MOST_STACKED));
    view = { first, end: first + MOST_STACKED };
    draw();
  });
  reset.addEventListener("click", () => {
    view = { first: 0, end: ROWS };
    draw();
  });

  const marks = job.incidents.length ? [["crash", CRASH], ["recovery", RECOVERY]] : [];
  fillLegend(byId("activities"), [...NAMES.map((name, index) => [name, COLOURS[index]]), ["not profiled", ABSENT], ...marks]);
  for (const { isCrash, at, text } of job.incidents) {
    const time = element("b", "", `${(at / 1e9).toFixed(4)} s`);
    byId("incidents").append(element("li", "", coloured("swatch", isCrash ? CRASH : RECOVERY), time, text));
  }
  addEventListener("resize", draw);
  draw();
}
