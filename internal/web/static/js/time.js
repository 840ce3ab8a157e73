// Times arrive in UTC, and are shown in the browser's zone. The title keeps the UTC.
"use strict";

const localTime = (() => {
  const format = (options) => new Intl.DateTimeFormat(undefined, options);
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const day = { month: "short", day: "numeric" };
  const formats = {
    clock: format(clock),
    seconds: format({ ...clock, second: "2-digit" }),
    day: format(day),
    month: format({ year: "numeric", month: "short" }),
    minute: format({ ...day, ...clock }),
    short: format({ ...day, ...clock, second: "2-digit" }),
    full: format({ year: "numeric", ...day, ...clock, second: "2-digit" }),
  };
  const relative = new Intl.RelativeTimeFormat("en");
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

  function ago(date) {
    const seconds = (date - Date.now()) / 1000;
    if (Math.abs(seconds) < 2) return seconds > 0 ? "in a moment" : "just now";
    const [unit, size] = units.find(([, size]) => Math.abs(seconds) >= size);
    return relative.format(Math.round(seconds / size), unit);
  }

  return (date, style) => {
    if (style === "ago") return ago(date);
    if (style === "short" && date.getFullYear() !== new Date().getFullYear()) style = "full";
    return formats[style].format(date);
  };
})();

(() => {
  function show(root, selector) {
    for (const time of root.querySelectorAll(selector)) {
      const text = localTime(new Date(time.dateTime), time.dataset.style);
      if (time.textContent !== text) time.textContent = text;
    }
  }

  // A datetime-local field has no zone, so a hidden field beside it carries the instant.
  function bind(field) {
    const instant = field.form.elements[field.dataset.instant];
    const date = new Date(instant.value);
    if (instant.value.includes("T") && !isNaN(date)) {
      field.value = new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
    }
    field.addEventListener("change", () => (instant.value = field.value && new Date(field.value).toISOString()));
  }

  htmx.onLoad((root) => {
    show(root, "time[data-style]");
    root.querySelectorAll("[data-instant]").forEach(bind);
  });
  document.addEventListener("htmx:afterSwap", () => show(document, "time[data-style]"));
  setInterval(() => show(document, 'time[data-style="ago"]'), 1000);
})();
