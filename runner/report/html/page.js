"use strict";

function drawCharts() {
  const figures = JSON.parse(document.getElementById("figures").textContent);
  const axis = { automargin: true, gridcolor: "#eaeef2", zerolinecolor: "#8c959f", exponentformat: "none" };
  document.querySelectorAll(".chart").forEach((element, index) => {
    const { data, layout } = figures[index];
    const legend = { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" };
    const whole = {
      font: { family: getComputedStyle(element).fontFamily, size: 12, color: "#1f2328" },
      margin: { t: 10, r: 16, b: 44, l: 56 },
      ...layout,
      legend: { ...legend, ...layout.legend },
      xaxis: { ...axis, ticklabelstandoff: 6, ...layout.xaxis },
      yaxis: { ...axis, ticklabelstandoff: 4, ...layout.yaxis },
    };
    Plotly.newPlot(element, data, whole, { responsive: true, displayModeBar: false });
  });
}

// Cells with no value stay last, whichever way the column is sorted.
function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const key = (row) => row.cells[heading.cellIndex].dataset.key;
  const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const rows = [...body.rows].sort((a, b) => !key(a) - !key(b) || sign * order(key(a), key(b)));
  body.append(...rows);
}

function openLinkedJob() {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
}

drawCharts();
for (const heading of document.querySelectorAll("#jobs th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
addEventListener("hashchange", openLinkedJob);
openLinkedJob();
