// Draws each Trend of the page with uPlot: panels over one axis, which zoom together.
(() => {
  const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const short = (value) => (value == null ? "" : String(+value.toPrecision(6)));
  const DAY = "{YYYY}-{MM}-{DD}";
  // For ticks of a year, a month, a day, a minute and less: the label, and what to add when the day changes.
  const TICKS = [[31536e3, "{YYYY}"], [2419200, "{YYYY}-{MM}"], [86400, DAY], [60, "{HH}:{mm}"], [0.001, "{HH}:{mm}:{ss}"]]
    .map(([step, label]) => {
      const day = step < 86400 ? `\n${DAY}` : null;
      return [step, label, day, day, day, null, null, null, 1];
    });
  const plots = [];

  function shade(plot, x, spans, name, top, height, alpha) {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.fillStyle = colour(name)();
    ctx.globalAlpha = alpha;
    for (const [first, after] of spans) {
      const [left, right] = [first, after - 1].map((at) => plot.valToPos(x[at], "x", true));
      ctx.fillRect(left - 1, bbox.top + top * bbox.height, right - left + 2, height * bbox.height);
    }
    ctx.restore();
  }

  document.querySelectorAll(".trend").forEach((box, number) => {
    const trend = JSON.parse(box.querySelector("script").textContent);
    const axis = { stroke: colour("muted"), grid: { stroke: colour("rule"), width: 1 }, ticks: { show: false } };
    trend.panels.forEach((panel, at) => {
      const last = at === trend.panels.length - 1;
      const line = (label, name, more) => ({ label, stroke: colour(name), value: (_, v) => short(v), ...more });
      const series = [
        trend.isTime ? { label: "time", value: `${DAY} {HH}:{mm}:{ss}` } : { label: "row" },
        line(panel.name, "normal", { width: 1.3 }),
      ];
      if (panel.expected) series.push(line(panel.expectedIs, "amber", { dash: [5, 3], alpha: 0.85, points: { show: false } }));
      const isScore = panel.expectedIs === "limit";
      const peak = panel.actual.reduce((most, value) => Math.max(most, value ?? 0), 0);
      const limit = isScore ? panel.expected[0] : 0;
      const options = {
        width: box.clientWidth,
        height: last ? 170 : 125,
        series,
        // Times are shown as the data has them, wherever the page is opened.
        tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1e3), "Etc/UTC"),
        // Beside a far larger score, the limit would lie flat on a linear axis.
        scales: { x: { time: trend.isTime }, y: limit > 0 && peak > 30 * limit ? { distr: 4, asinh: limit } : {} },
        axes: [
          { ...axis, space: 90, size: last ? 48 : 3, values: !last ? () => [] : trend.isTime ? TICKS : undefined },
          { ...axis, size: 64, space: 24, values: (_, ticks) => ticks.map(short) },
        ],
        padding: [6, 30, 0, 0],
        cursor: { y: false, sync: { key: `trend ${number}` } },
        legend: { markers: { dash: (_, index) => (index > 1 ? "dashed" : "solid") }, mount: (plot, legend) => plot.root.prepend(legend) },
        hooks: {
          drawClear: [
            (plot) => {
              shade(plot, trend.x, trend.alarm, "fault", 0, 1, 0.2);
              shade(plot, trend.x, trend.fault, "violet", 0, 0.06, 0.9);
            },
          ],
        },
      };
      plots.push([new uPlot(options, [trend.x, panel.actual, panel.expected].filter(Boolean), box), box]);
    });
  });

  const redraw = () => {
    for (const [plot, box] of plots) {
      plot.setSize({ width: box.clientWidth, height: plot.height });
      plot.redraw(false);
    }
  };
  addEventListener("resize", redraw);
  document.getElementById("flip").addEventListener("change", redraw);
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).addEventListener("change", redraw);
})();
