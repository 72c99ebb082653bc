// Appended to a profile: points at things, clicks them, and writes down what the page then shows.
{
  const seen = { errors: window.errors, title: document.title, scripts: document.scripts.length };
  const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
  const act = (type, selector, x, y) => {
    const target = document.querySelector(selector);
    const box = target.getBoundingClientRect();
    const at = (offset, size) => (offset < 0 ? size + offset : offset);
    target.dispatchEvent(new PointerEvent(type, { clientX: box.left + at(x, box.width), clientY: box.top + at(y, box.height) }));
    return texts("#tip")[0];
  };
  const colours = (canvas) => {
    const pixels = canvas.getContext("2d").getImageData(canvas.width / 4, canvas.height / 4, canvas.width / 2, canvas.height / 2);
    return new Set(new Uint32Array(pixels.data.buffer)).size;
  };
  seen.heading = texts("h1")[0];
  seen.lines = texts("#time td.line");
  seen.incidents = texts("#incidents li");
  seen.pairs = texts("#traffic ol:last-of-type li");
  seen.sizes = texts("#sizes td:first-child");
  seen.colours = [...document.querySelectorAll("canvas")].map(colours);
  seen.isTooWide = document.documentElement.scrollWidth > innerWidth;

  // The last cell of the first column.
  const corner = ["#traffic canvas", 50, -6];
  seen.corner = act("pointermove", ...corner);
  act("click", ...corner);
  seen.zoomedCorner = act("pointermove", ...corner);
  [...document.querySelectorAll("button")].find((button) => button.textContent === "Messages").click();
  seen.cornerMessages = act("pointermove", ...corner);
  act("click", "#timeline", -20, -22);
  seen.lastLane = act("pointermove", "#timeline", -20, -23).split(" at ")[0];
  document.querySelectorAll("button").forEach((button) => button.click());
  document.documentElement.textContent = `SEEN ${new TextEncoder().encode(JSON.stringify(seen))} END`;
}
