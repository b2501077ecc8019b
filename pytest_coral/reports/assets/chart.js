// Scores over time: a dot for each grading, and a stepped line for each series' best so far.
"use strict";

/**
 * label: the chart's accessible name. onSelect?(point) follows a click near a dot.
 * Returns {element, update({series, minimize?, time?, rule?}), mark(test)}:
 *   series: [{name, points: [{x, y, label, tone?}]}], each sorted by x. A y of null is no score.
 *   time:   x is milliseconds since 1970, not a count.
 *   rule:   {y, label}, a dashed level such as the baseline.
 *   mark:   puts a ring around the first point that `test` accepts.
 */
Coral.chart = ({ label, onSelect, height = 230 }) => {
  const { el, svg, put, number } = Coral;
  const canvas = svg("svg", {
    height,
    role: "img",
    "aria-label": label,
    onpointermove: hover,
    onclick: choose,
    onpointerleave: () => (tip.hidden = true),
  });
  const ring = svg("circle", { class: "ring", r: 7 });
  const tip = el("div", { class: "tip", hidden: true });
  const legend = el("div", { class: "row" });
  const element = el("div", { class: "chart" }, canvas, legend, tip);
  let data = { series: [] };
  let placed = [];
  let isMarked = () => false;

  /** The range of the values, widened by a share of itself, or by `minimum` where it is a point. */
  function extent(values, pad, minimum) {
    const low = values.reduce((a, b) => Math.min(a, b), Infinity);
    const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
    if (low > high) return [0, 1];
    const margin = high * pad - low * pad || minimum(low);
    return [low - margin, high + margin];
  }

  /** Round values between two ends: multiples of 1, 2 or 5 times a power of ten, or of `steps`. */
  function ticks([low, high], wanted, steps) {
    const rough = high / wanted - low / wanted;
    const unit = 10 ** Math.floor(Math.log10(rough));
    const step = [...(steps ?? []), unit, 2 * unit, 5 * unit, 10 * unit].find(
      (size) => size >= rough,
    );
    const first = Math.ceil(low / step);
    return Array.from({ length: wanted + 1 }, (_, i) => (first + i) * step).filter(
      (v) => v <= high,
    );
  }

  function xAxis(range, wanted) {
    if (!data.time) return ticks(range, wanted, [1]).map((x) => [x, x.toLocaleString("en")]);
    const seconds = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400];
    const span = range[1] - range[0];
    const format =
      span > 5 * 864e5
        ? { month: "short", day: "numeric" }
        : {
            weekday: span > 864e5 ? "short" : undefined,
            hour: "2-digit",
            minute: "2-digit",
            second: span < 6e5 ? "2-digit" : undefined,
            hourCycle: "h23",
          };
    return ticks(
      range,
      wanted,
      seconds.map((s) => s * 1000),
    ).map((x) => [x, new Date(x).toLocaleString([], format)]);
  }

  function bestSoFar(dots, right) {
    let best = null;
    let path = "";
    for (const { point, left, top } of dots) {
      if (point.y == null || (best != null && (data.minimize ? point.y >= best : point.y <= best)))
        continue;
      path += best == null ? `M${left} ${top}` : `H${left}V${top}`;
      best = point.y;
    }
    return path && `${path}H${right}`;
  }

  /** One path for each tone: ten thousand circles would be slow. */
  function dotPaths(dots, usual, size) {
    const paths = new Map();
    for (const { point, left, top } of dots) {
      const tone = point.tone ?? usual;
      paths.set(tone, `${paths.get(tone) ?? ""}M${left} ${top}h0`);
    }
    return [...paths].map(([tone, d]) =>
      svg("path", { class: tone, d, "stroke-width": size, opacity: 0.7 }),
    );
  }

  function draw() {
    const width = element.clientWidth;
    if (!width) return;
    const points = data.series.flatMap((series) => series.points);
    const scores = points.map((point) => point.y).filter((y) => y != null);
    const hasLane = scores.length < points.length;
    const xs = extent(
      points.map((point) => point.x),
      0.02,
      () => (data.time ? 5000 : 1),
    );
    const ys = extent(
      data.rule ? [...scores, data.rule.y] : scores,
      0.08,
      (y) => Math.abs(y) / 10 || 1,
    );
    const levels = scores.length ? ticks(ys, 6).map((y) => [y, number(y, 13)]) : [];
    const left = 14 + 6.5 * Math.max(hasLane ? 8 : 2, ...levels.map(([, text]) => text.length));
    const [right, lane] = [width - 8, height - 32];
    const bottom = hasLane ? lane - 14 : lane + 6;
    const share = (value, [low, high]) => (value / 2 - low / 2) / (high / 2 - low / 2) || 0;
    const toLeft = (x) => Math.round(10 * (left + share(x, xs) * (right - left))) / 10;
    const toTop = (y) =>
      y == null ? lane : Math.round(10 * (bottom - share(y, ys) * (bottom - 8))) / 10;
    const level = (y, kind) => svg("path", { class: kind, d: `M${left} ${toTop(y)}H${right}` });
    const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
    const dots = data.series.map((series) =>
      series.points.map((point) => ({ point, left: toLeft(point.x), top: toTop(point.y) })),
    );
    const size = points.length > 2000 ? 2.5 : points.length > 200 ? 4.5 : 8;
    placed = dots.flat();
    put(
      canvas,
      levels.map(([y, words]) => [level(y, "grid"), text(left - 8, toTop(y) + 4, "end", words)]),
      hasLane && text(left - 8, lane + 4, "end", "no score"),
      xAxis(xs, Math.max(2, Math.floor(width / 90)))
        .filter(([x]) => toLeft(x) < width - 24 || !data.time)
        .map(([x, words]) => text(toLeft(x), height - 6, "middle", words)),
      dots.map((own, i) => dotPaths(own, `series-${i % 6}`, size)),
      data.rule && [
        level(data.rule.y, "rule"),
        text(right, toTop(data.rule.y) + 14, "end", data.rule.label),
      ],
      dots.map((own, i) =>
        svg("path", { class: `best series-${i % 6}`, d: bestSoFar(own, right) }),
      ),
      ring,
    );
    const tones = new Set(points.map((point) => point.tone).filter(Boolean));
    put(
      legend,
      data.series.map((series, i) =>
        el("span", { class: `key line series-${i % 6}` }, series.name),
      ),
      [...tones].map((tone) => el("span", { class: `key ${tone}` }, tone)),
    );
    mark(isMarked);
  }

  function nearest(event) {
    const frame = canvas.getBoundingClientRect();
    let [found, reach] = [null, 24];
    for (const dot of placed) {
      const distance = Math.hypot(
        frame.left + dot.left - event.clientX,
        frame.top + dot.top - event.clientY,
      );
      if (distance < reach) [found, reach] = [dot, distance];
    }
    return found;
  }

  function hover(event) {
    const dot = nearest(event);
    tip.hidden = !dot;
    canvas.style.cursor = dot && onSelect ? "pointer" : "";
    if (!dot) return;
    put(tip, `${dot.point.label}: ${dot.point.y == null ? "no score" : number(dot.point.y)}`);
    const flip = dot.left > element.clientWidth / 2;
    tip.style.left = flip ? "" : `${dot.left + 12}px`;
    tip.style.right = flip ? `${element.clientWidth - dot.left + 12}px` : "";
    tip.style.top = `${dot.top - 12}px`;
  }

  function choose(event) {
    const dot = nearest(event);
    if (dot) onSelect?.(dot.point);
  }

  function mark(test) {
    isMarked = test;
    const dot = placed.find(({ point }) => test(point));
    ring.setAttribute("visibility", dot ? "visible" : "hidden");
    ring.setAttribute("cx", dot?.left ?? 0);
    ring.setAttribute("cy", dot?.top ?? 0);
  }

  function update(newData) {
    data = newData;
    draw();
  }

  new ResizeObserver(draw).observe(element);
  return { element, update, mark };
};
