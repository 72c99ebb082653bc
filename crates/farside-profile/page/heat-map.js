// Adds a PE-by-PE map to `section`. Gives a function that shows a matrix in it, row after row.
function heatMap(section, { rowTitle, columnTitle, colours, joint, topColumns }) {
  // Beyond so many cells a side, a cell is the sum of a square of pairs.
  const [MOST_CELLS, CLOSEST, LEFT, TOP, RIGHT, LISTED] = [128, 16, 48, 34, 10, 5];
  const EMPTY = channels("#f4f5f7");
  const ramp = colours.map(channels);
  const [canvas, side, reset] = [element("canvas"), element("div"), element("button", "", "Show all PEs")];
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `A map from ${rowTitle} to ${columnTitle}`);
  section.append(element("div", "map", element("div", "", canvas), side));
  const whole = { row: 0, column: 0, size: ROWS };
  let [view, matrix, show, grid] = [whole];

  function colourAt(share) {
    const at = Math.min(share, 0.9999) * (ramp.length - 1);
    const [low, high] = ramp.slice(Math.floor(at));
    return low.map((channel, index) => channel + (high[index] - channel) * (at % 1));
  }

  function gather() {
    const each = Math.ceil(view.size / MOST_CELLS);
    const cells = Math.ceil(view.size / each);
    const sums = new Float64Array(cells * cells);
    for (let row = 0; row < view.size; row++) {
      const [from, to] = [(view.row + row) * ROWS + view.column, Math.floor(row / each) * cells];
      for (let column = 0; column < view.size; column++) sums[to + Math.floor(column / each)] += matrix[from + column];
    }
    const filled = sums.filter((value) => value > 0);
    const [least, most] = [filled.reduce((a, b) => Math.min(a, b), Infinity), filled.reduce((a, b) => Math.max(a, b), 0)];
    return { each, cells, sums, least, most, pixels: canvas.clientWidth - LEFT - RIGHT };
  }

  // The indices of the largest values that are not zero.
  function largest(values) {
    const top = [];
    values.forEach((value, index) => {
      if (value <= (top.length < LISTED ? 0 : values[top[LISTED - 1]])) return;
      top.push(index);
      top.sort((a, b) => values[b] - values[a]).splice(LISTED);
    });
    return top;
  }

  function ranking(title, values, name) {
    const item = (index) => element("li", "", element("span", "", name(index)), element("b", "", show(values[index])));
    return [element("h3", "", title), element("ol", "", ...largest(values).map(item))];
  }

  function describeSide(floor, isLogarithmic) {
    if (!grid.most) return side.replaceChildren(element("p", "note", "Nothing here."), reset);
    const scale = element("div", "scale");
    scale.style.background = `linear-gradient(to right, ${colours})`;
    const columns = new Float64Array(ROWS);
    matrix.forEach((value, index) => (columns[index % ROWS] += value));
    const each = grid.each * job.pesPerRow;
    const notes = [each > 1 && `A cell is the sum of ${each} × ${each} pairs.`, view.size > CLOSEST && "Click to zoom in."];
    side.replaceChildren(
      element("h3", "", isLogarithmic ? "Logarithmic scale" : "Linear scale"),
      scale,
      element("div", "ends", element("span", "", `${floor > grid.least ? "≤ " : ""}${show(floor)}`), element("span", "", show(grid.most))),
      ...ranking(topColumns, columns, (column) => named(column)),
      ...ranking("Largest pairs", matrix, (index) => `${span(Math.floor(index / ROWS))} ${joint} ${span(index % ROWS)}`),
      element("p", "note", notes.filter(Boolean).join(" ")),
      reset,
    );
  }

  function draw() {
    grid = gather();
    const { each, cells, sums, least, most, pixels } = grid;
    // Three decades are enough to tell apart, and more would make the outliers look ordinary.
    const isLogarithmic = most > 30 * least;
    const floor = isLogarithmic ? Math.max(least, most / 1000) : 0;
    const shareOf = (value) => (isLogarithmic ? Math.log(Math.max(value, floor) / floor) / Math.log(most / floor) : value / most);
    const context = prepare(canvas, TOP + pixels + 4);
    paint(context, [LEFT, TOP, pixels, pixels], cells, cells, (row, column) => {
      const value = sums[row * cells + column];
      return value ? colourAt(shareOf(value)) : EMPTY;
    });
    context.fillStyle = "#fff";
    for (let line = 1; cells <= 32 && line < cells; line++) {
      context.fillRect(LEFT + Math.round((line * pixels) / cells), TOP, 1, pixels);
      context.fillRect(LEFT, TOP + Math.round((line * pixels) / cells), pixels, 1);
    }
    const size = pixels / (cells * each);
    for (const row of labelledRows(view.row, view.row + view.size, size, 18)) {
      label(context, row * job.pesPerRow, LEFT - 5, TOP + (row - view.row + 0.5) * size, "right");
    }
    for (const column of labelledRows(view.column, view.column + view.size, size, 10 + 7 * `${job.pes}`.length)) {
      label(context, column * job.pesPerRow, LEFT + (column - view.column + 0.5) * size, TOP - 8, "center");
    }
    label(context, columnTitle, LEFT + pixels / 2, 7, "center");
    context.rotate(-Math.PI / 2);
    label(context, rowTitle, -TOP - pixels / 2, 7, "center");
    canvas.classList.toggle("zooms", view.size > CLOSEST);
    reset.hidden = view === whole;
    describeSide(floor, isLogarithmic);
  }

  function cellAt(x, y) {
    const [row, column] = [y - TOP, x - LEFT].map((at) => Math.floor((at / grid.pixels) * grid.cells));
    if ([row, column].some((at) => at < 0 || at >= grid.cells)) return null;
    const part = (first, at) => [first + at * grid.each, first + Math.min(view.size, (at + 1) * grid.each)];
    return { rows: part(view.row, row), columns: part(view.column, column), value: grid.sums[row * grid.cells + column] };
  }

  explain(canvas, (x, y) => {
    const cell = cellAt(x, y);
    return cell && `${named(...cell.rows)} ${joint} ${named(...cell.columns)}\n${show(cell.value)}`;
  });
  canvas.addEventListener("click", ({ offsetX, offsetY }) => {
    const cell = cellAt(offsetX, offsetY);
    if (!cell || view.size <= CLOSEST) return;
    const size = Math.max(CLOSEST, Math.ceil(view.size / 8));
    const around = ([first]) => Math.max(0, Math.min(first - Math.floor(size / 2), ROWS - size));
    view = { row: around(cell.rows), column: around(cell.columns), size };
    draw();
  });
  reset.addEventListener("click", () => {
    view = whole;
    draw();
  });
  addEventListener("resize", draw);
  return (values, format) => {
    [matrix, show] = [values, format];
    draw();
  };
}
