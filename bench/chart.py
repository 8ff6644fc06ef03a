#!/usr/bin/env python3
"""Prints docs/benchmarks.svg, a chart of the table of races in docs/benchmarks.md."""

import re
from html import escape

from race import ROOT

WIDTH, LABELS, ROW, TOP = 960, 560, 26, 34


def chart(races: list[tuple[str, float]]) -> str:
    height = TOP + ROW * len(races) + 10
    unit = (WIDTH - LABELS - 50) / max(ratio for _, ratio in races)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" '
             'font-size="13" fill="#222">', '<rect width="100%" height="100%" fill="#fff"/>']
    for number, (job, ratio) in enumerate(races):
        y = TOP + ROW * number
        parts += [f'<text x="{LABELS - 10}" y="{y + 15}" text-anchor="end">{escape(job)}</text>',
                  f'<rect x="{LABELS}" y="{y + 2}" width="{ratio * unit:.0f}" height="18" '
                  f'fill="{"#2a7ab0" if ratio >= 1 else "#d9822b"}"/>',
                  f'<text x="{LABELS + max(ratio, 1) * unit + 6:.0f}" y="{y + 15}">{ratio}×</text>']
    even = f"{LABELS + unit:.0f}"
    parts += [f'<path d="M{even} {TOP - 8}V{height - 6}" stroke="#222" stroke-dasharray="3"/>',
              f'<text x="{even}" y="{TOP - 14}" text-anchor="middle">the peer</text>', "</svg>"]
    return "\n".join(parts)


if __name__ == "__main__":
    rows = re.findall(r"(?m)^\| `\w+` \| (.+) \| (.+) \| ([\d.]+) \|$", (ROOT / "docs/benchmarks.md").read_text())
    print(chart([(f"{job}, against {peer}".replace("`", ""), float(ratio)) for job, peer, ratio in rows]))
