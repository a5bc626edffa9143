// Draws the charts of charts.py as SVG, and reads out what the pointer or the arrow keys are on.
"use strict";  // Which keeps these functions inside their block.
{
  const TOP = 22, BOTTOM = 38, RIGHT = 8;  // Margins in pixels; the left one fits its labels.
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const extent = values => values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
  const nearest = distances => distances.indexOf(Math.min(...distances));

  const number = (value, digits = 6) => {
    const size = Math.abs(value);
    return size && (size < 1e-4 || size >= 1e12)
      ? Number(value.toPrecision(digits)).toExponential()
      : (value + 0).toLocaleString("en", {maximumSignificantDigits: Math.max(digits, Math.ceil(Math.log10(size + 1)))});
  };
  const clock = seconds => {
    const hundredths = Math.round(100 * Math.abs(seconds)), minutes = Math.floor(hundredths / 6000);
    const two = value => (value < 10 ? "0" : "") + value;
    const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
    return `${seconds < 0 ? "-" : ""}${head}:${two(hundredths % 6000 / 100)}`;
  };

  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = "12px system-ui, sans-serif";
  const widthOf = text => ruler.measureText(text).width;
  const shortened = (text, room) => {
    const letters = [...text].slice(0, 80);
    if (widthOf(text) <= room) return text;
    while (letters.length && widthOf(letters.join("") + "…") > room) letters.pop();
    return letters.join("") + "…";
  };

  // An axis has `share`, from a value to 0..1 along it, and `ticks`: about so many [share, text].
  function axis([low, high], {log = false, time = false, whole = false} = {}) {
    if (log) [low, high] = [Math.log10(low), Math.log10(high)];
    if (low === high) high += Math.abs(high) || 1;
    const along = value => (value - low) / (high - low);
    const ticks = count => {
      const least = Math.max((high - low) / count, log || whole ? 1 : 0), power = 10 ** Math.floor(Math.log10(least));
      const steps = time && least > 10 ? [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600] : [];
      const step = [...steps, power, 2 * power, 5 * power, 10 * power].find(step => step >= least);
      const first = Math.ceil(low / step), length = clamp(Math.floor(high / step) - first + 1, 0, 50);
      return Array.from({length}, (_, i) => (first + i) * step)
        .map(value => [along(value), time ? clock(value) : number(log ? 10 ** value : value, 10)]);
    };
    return {share: value => along(log ? Math.log10(value) : value), ticks};
  }

  // An axis of a heat map's blocks, labelled with as many of their names as fit.
  function blockAxis(names, downwards) {
    const share = index => downwards ? 1 - index / names.length : index / names.length;
    const ticks = count => {
      const step = Math.ceil(names.length / count);
      return names.flatMap((name, i) => i % step ? [] : [[share(i + 0.5), name]]);
    };
    return {share, ticks, blocks: true};
  }

  // Draws the axes. Returns `add`, which draws an element, and `x` and `y`, from values to pixels.
  function frame(svg, spec, across, up) {
    const add = (name, attributes, text = "") => {
      const element = document.createElementNS("http://www.w3.org/2000/svg", name);
      for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
      element.textContent = text;
      return svg.appendChild(element);
    };
    const width = svg.clientWidth, bottom = spec.height - BOTTOM, right = width - RIGHT;
    const labels = up.ticks(Math.floor((bottom - TOP) / (up.blocks ? 17 : 24))).map(([share, text]) => [share, shortened(text, 0.3 * width)]);
    const left = 8 + Math.max(0, ...labels.map(([, text]) => widthOf(text)));
    const toX = share => left + share * (right - left), toY = share => bottom - share * (bottom - TOP);
    svg.replaceChildren();
    for (const [share, text] of labels) {
      add("text", {x: left - 6, y: toY(share) + 4, "text-anchor": "end"}, text);
      if (!up.blocks) add("path", {class: "rule", d: `M${left},${toY(share)}H${right}`});
    }
    let free = 0;
    for (const [share, whole] of across.ticks(Math.max(3, (right - left) / 70))) {
      const text = shortened(whole, 110), half = widthOf(text) / 2, x = clamp(toX(share), half, width - half);
      if (x - half < free) continue;
      free = x + half + 10;
      add("path", {class: "rule", d: `M${toX(share)},${bottom}v5`});
      add("text", {x, y: bottom + 17, "text-anchor": "middle"}, text);
    }
    add("text", {x: 0, y: 12}, shortened(spec.yLabel, width));
    add("text", {x: right, y: spec.height - 4, "text-anchor": "end"}, shortened(spec.xLabel, right));
    return {add, left, right, bottom, x: value => toX(across.share(value)), y: value => toY(up.share(value))};
  }
  const path = (xs, ys) => xs.map((x, i) => `${x.toFixed(1)},${ys[i].toFixed(1)}`).join(" ");
  const box = (x0, y0, x1, y1) => `M${x0},${y0}H${x1}V${y1}H${x0}Z`;
  const ring = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;

  // Each kind draws itself, and says how many items it has, which is at a pixel, and what one is.
  const kinds = {
    timeline(svg, spec, cursor) {
      const [low, high] = extent(spec.y), spread = [spec.area ? Math.min(low, 0) : low, high];
      const across = axis(extent(spec.x), {time: spec.clock, whole: spec.x.every(Number.isInteger)});
      const {add, x, y, left, right, bottom} = frame(svg, spec, across, axis(spread, {log: spec.log}));
      const xs = spec.x.map(x), ys = spec.y.map(y), inside = value => clamp(x(value), left, right);
      const spans = spec.spans.map(([start, end]) => box(inside(start), TOP, Math.max(inside(end), inside(start) + 1), bottom));
      add("path", {class: "span", d: spans.join("")});
      if (spec.area) add("polygon", {class: "fill", points: `${left},${bottom} ${path(xs, ys)} ${xs.at(-1) ?? left},${bottom}`});
      add("polyline", {class: "line", points: path(xs, ys)});
      add("path", {class: "mark", d: spec.marks.map(mark => `M${inside(mark)},${TOP}V${bottom}`).join("")});
      if (cursor !== undefined) add("path", {class: "cursor", d: `M${inside(cursor)},${TOP}V${bottom}`});
      return {
        add, count: xs.length,
        at: px => nearest(xs.map(each => Math.abs(each - px))),
        item: i => ({
          outline: ring(xs[i], ys[i], 4), detail: {x: spec.x[i]},
          text: `${spec.xLabel} ${(spec.clock ? clock : number)(spec.x[i])}, ${spec.yLabel} ${number(spec.y[i], 4)}`,
        }),
      };
    },

    histogram(svg, spec) {
      const {edges, counts} = spec;
      const {add, x, y, bottom} = frame(svg, spec, axis(extent(edges)), axis([0, Math.max(...counts)], {whole: true}));
      const columns = counts.map((count, i) => box(x(edges[i]), Math.min(y(count), bottom - (count > 0)), x(edges[i + 1]) - 1, bottom));
      add("path", {class: "column", d: columns.join("")});
      return {
        add, count: counts.length,
        at: px => Math.max(0, counts.findLastIndex((_, i) => x(edges[i]) <= px)),
        item: i => ({
          outline: columns[i], detail: {low: edges[i], high: edges[i + 1]},
          text: `${spec.xLabel} ${number(edges[i], 3)} to ${number(edges[i + 1], 3)}, ${spec.yLabel} ${number(counts[i])}`,
        }),
      };
    },

    scatter(svg, spec) {
      const [bandX, bandLow, bandHigh] = spec.band;
      // Flagged points may widen an axis by the range of the rest on either side, and no more.
      const limits = (values, others) => {
        const usual = [...values.filter((_, i) => !spec.flagged[i]), ...others];
        const [low, high] = extent(usual.length ? usual : values), reach = high - low || Infinity;
        const [least, most] = extent([...values, ...others]).map(value => clamp(value, low - reach, high + reach));
        return [least - (most - least) / 30, most + (most - least) / 30];
      };
      const across = axis(limits(spec.x, bandX)), up = axis(limits(spec.y, [...bandLow, ...bandHigh]));
      const {add, x, y, left, right, bottom} = frame(svg, spec, across, up);
      const xs = spec.x.map(value => clamp(x(value), left, right)), ys = spec.y.map(value => clamp(y(value), TOP, bottom));
      const marker = i => {
        const dx = Math.sign(x(spec.x[i]) - xs[i]), dy = dx ? 0 : Math.sign(y(spec.y[i]) - ys[i]);
        if (!dx && !dy) return ring(xs[i], ys[i], 3);
        return `M${xs[i] + 4 * dx},${ys[i] + 4 * dy}l${-8 * dx - 4 * dy},${-8 * dy - 4 * dx}l${8 * dy},${8 * dx}Z`;
      };
      add("polygon", {class: "fill", points: path([...bandX, ...bandX.toReversed()].map(x), [...bandLow, ...bandHigh.toReversed()].map(y))});
      add("path", {class: "usual", d: xs.map((_, i) => spec.flagged[i] ? "" : `M${xs[i]},${ys[i]}h0`).join("")});
      add("path", {class: "flagged", d: xs.map((_, i) => spec.flagged[i] ? marker(i) : "").join("")});
      return {
        add, count: xs.length,
        at: (px, py) => nearest(xs.map((_, i) => Math.hypot(xs[i] - px, ys[i] - py))),
        item: i => ({
          outline: ring(xs[i], ys[i], 6), detail: {x: spec.x[i], y: spec.y[i], name: spec.names?.[i]},
          text: `${spec.names ? spec.names[i] + ": " : ""}${spec.yLabel} ${number(spec.y[i])}, `
            + `${spec.xLabel} ${number(spec.x[i])}${spec.flagged[i] ? ", flagged" : ""}`,
        }),
      };
    },

    heatMap(svg, spec) {
      const {down, across} = spec, rows = down.first.length, columns = across.first.length;
      const {add, x, y, left, right, bottom} = frame(svg, spec, blockAxis(across.first), blockAxis(down.first, true));
      add("image", {href: spec.picture, x: left, y: TOP, width: right - left, height: bottom - TOP, preserveAspectRatio: "none"});
      add("path", {class: "rule", fill: "none", d: box(left, TOP, right, bottom)});
      const block = (share, count) => clamp(Math.floor(share * count), 0, count - 1);
      const name = ({first, last}, i) => first[i] === last[i] ? first[i] : `${first[i]} to ${last[i]}`;
      return {
        add, count: rows * columns, columns,
        at: (px, py) => block((py - TOP) / (bottom - TOP), rows) * columns + block((px - left) / (right - left), columns),
        item: i => {
          const row = Math.floor(i / columns), column = i % columns;
          return {
            outline: box(x(column) - 1, y(row) - 1, x(column + 1) + 1, y(row + 1) + 1),
            detail: {x: across.starts[column], y: down.starts[row], xName: across.first[column], yName: down.first[row]},
            text: `${spec.yLabel} ${name(down, row)}, ${spec.xLabel} ${name(across, column)}: ${spec.meanings[spec.states[row][column]]}`
              + (spec.percent ? `, ${spec.percent[row][column]}% ${spec.strengthLabel}` : ""),
          };
        },
      };
    },
  };

  for (const figure of document.querySelectorAll(".chart")) {
    const svg = figure.querySelector("svg"), readout = figure.querySelector("output");
    const spec = JSON.parse(figure.querySelector("script").textContent);
    let chart, pointer, cursor, drawnWidth, current = -1;

    const point = index => {
      if (!chart.count) return;
      current = clamp(index, 0, chart.count - 1);
      const {outline, text} = chart.item(current);
      pointer.setAttribute("d", outline);
      readout.textContent = text;
    };
    const draw = () => {
      drawnWidth = svg.clientWidth;
      if (!drawnWidth) return;
      chart = kinds[spec.kind](svg, spec, cursor);
      pointer = chart.add("path", {class: "pointer"});
      if (current >= 0) point(current);
    };
    const pointAt = event => {
      const {left, top} = svg.getBoundingClientRect();
      point(chart.at(event.clientX - left, event.clientY - top));
    };
    const pick = () => current >= 0 && figure.dispatchEvent(new CustomEvent("pick", {detail: chart.item(current).detail, bubbles: true}));

    svg.addEventListener("pointermove", pointAt);
    svg.addEventListener("click", event => { pointAt(event); pick(); });
    svg.addEventListener("focus", () => point(current));
    svg.addEventListener("keydown", event => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      const leap = Math.ceil((chart.columns ?? chart.count) / 10), line = chart.columns ?? -1;
      const moves = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -line, ArrowDown: line, PageUp: -leap, PageDown: leap, Home: -chart.count, End: chart.count};
      if (event.key in moves) point(current + moves[event.key]);
      else if (event.key === "Enter" || event.key === " ") pick();
      else return;
      event.preventDefault();
    });
    // For a page's own script: draw a timeline's cursor at this x.
    const hint = readout.textContent;
    figure.setCursor = x => {
      // What was last pointed at would be read as the cursor's place.
      if (!svg.matches(":hover, :focus")) [current, readout.textContent] = [-1, hint];
      cursor = x;
      draw();
    };
    new ResizeObserver(() => svg.clientWidth !== drawnWidth && draw()).observe(svg);
    draw();
  }
}
