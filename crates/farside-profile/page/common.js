"use strict";
// The job's own words reach the page only as text nodes, never as markup.

const job = JSON.parse(document.getElementById("figures").textContent);
const ROWS = Math.ceil(job.pes / job.pesPerRow);
const INK = "#5b6675";
const ACTIVITY_COLOURS = ["#2a6fdb", "#f0a020", "#8a4fd0", "#8c5a3c"];

const byId = (id) => document.getElementById(id);
const sum = (items, of = (item) => item) => items.reduce((total, item) => total + of(item), 0);
const range = (length) => Array.from({ length }, (_, index) => index);
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function coloured(className, colour) {
  const made = element("span", className);
  made.style.background = colour;
  return made;
}

function fillLegend(list, entries) {
  const item = ([name, colour]) => element("li", "", coloured("swatch", colour), name);
  list.replaceChildren(...entries.map(item));
}

// Buttons of which one is pressed. `choose` gets its index, and gets 0 at once.
function offer(place, names, choose) {
  const press = (chosen) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    choose(chosen);
  };
  const buttons = names.map((name) => element("button", "", name));
  buttons.forEach((button, index) => button.addEventListener("click", () => press(index)));
  place.replaceChildren(...buttons);
  press(0);
}

// In `runs`, -N stands for N more of the number before.
function expand(runs, numbers) {
  let at = 0;
  for (const run of runs) {
    if (run >= 0) numbers[at++] = run;
    else numbers.fill(numbers[at - 1], at, (at -= run));
  }
  return numbers;
}

function scaled(value, step, units, digits = 3) {
  let index = 0;
  for (; value >= step && index < units.length - 1; index++) value /= step;
  return `${value >= 1000 ? Math.round(value) : Number(value.toPrecision(digits))}${units[index]}`;
}

const showTime = (time, digits) => (time ? scaled(time, 1000, [" ns", " µs", " ms", " s"], digits) : "0");
const showBytes = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
const showCount = (count) => Math.round(count).toLocaleString("en-US");
const showShare = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

// The PEs of the rows from `first` up to `end`, as "3" or "4–7".
function span(first, end = first + 1) {
  const [low, high] = [first * job.pesPerRow, Math.min(end * job.pesPerRow, job.pes) - 1];
  return low === high ? `${low}` : `${low}–${high}`;
}

const named = (first, end) => `${span(first, end).includes("–") ? "PEs" : "PE"} ${span(first, end)}`;

// The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

// The rows from `first` up to `end` that get a label, if each is `size` pixels and a label needs `room`.
function labelledRows(first, end, size, room) {
  const step = roundStep(room / size);
  return range(end - first).map((index) => first + index).filter((row) => row % step === 0);
}

// Gives a blank drawing context whose unit is the CSS pixel.
function prepare(canvas, height) {
  const ratio = window.devicePixelRatio || 1;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, height * ratio];
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", imageSmoothingEnabled: false });
  return context;
}

function label(context, text, x, y, textAlign) {
  Object.assign(context, { textAlign, fillStyle: INK });
  context.fillText(text, x, y);
}

// Stretches `columns` by `rows` cells over `box`. `colourOf` gives a cell's red, green and blue.
function paint(context, box, columns, rows, colourOf) {
  const image = new ImageData(columns, rows);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      image.data.set(colourOf(row, column), at);
      image.data[at + 3] = 255;
    }
  }
  const cells = Object.assign(element("canvas"), { width: columns, height: rows });
  cells.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(cells, ...box);
}

// Shows what `describe` says of the point under the pointer, if anything.
function explain(canvas, describe) {
  const tip = byId("tip");
  canvas.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
}
