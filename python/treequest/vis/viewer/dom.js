// Small helpers for elements, canvases and numbers. Text reaches the page only as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Buttons with `data-tab`, of which one is pressed. */
class Tabs {
  constructor(id, onChange) {
    this.buttons = [...byId(id).querySelectorAll("[data-tab]")];
    this.onChange = onChange;
    this.current = this.buttons[0].dataset.tab;
    for (const button of this.buttons) button.onclick = () => this.choose(button.dataset.tab);
  }

  choose(tab) {
    this.current = tab;
    for (const button of this.buttons) button.ariaPressed = button.dataset.tab === tab;
    this.onChange();
  }
}

/** The theme's colours, for the canvases. */
const ink = {};

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  const style = getComputedStyle(document.documentElement);
  for (const name of "paper panel ink muted rule edge accent failed running".split(" ")) {
    ink[name] = style.getPropertyValue(`--${name}`);
  }
}

function inkOn(color) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 125 ? "#000" : "#fff";
}

const font = (size, weight = 400) => `${weight} ${size}px system-ui, sans-serif`;

/** A cleared context that draws in CSS pixels, at the screen's own resolution. */
function freshContext(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.round(side * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}

/** However often the result is called, `work` runs at most once per frame. */
function oncePerFrame(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}
