"""The ratios of one run as an SVG bar chart, on a logarithmic scale."""

import math
from html import escape

LABELS, DECADE, ROW = 440, 95, 24


def bar_chart(ratios: list[tuple[str, float]]) -> str:
    decades = max(1, math.ceil(math.log10(max(times for _, times in ratios))))
    width, bottom = LABELS + DECADE * decades + 60, ROW * (len(ratios) + 1) + 10
    shapes = [
        f'<rect width="{width}" height="{bottom + ROW}" fill="white"/>',
        f'<text x="{LABELS}" y="20" font-weight="bold">Times less than the peer takes</text>',
    ]
    for decade in range(decades + 1):
        x = LABELS + DECADE * decade
        shapes += [
            f'<path d="M{x} 30V{bottom}" stroke="#ccc"/>',
            f'<text x="{x}" y="{bottom + 15}" text-anchor="middle">{10**decade:,}×</text>',
        ]
    for row, (name, times) in enumerate(sorted(ratios, key=lambda ratio: -ratio[1]), 1):
        y, length = ROW * row + 12, DECADE * max(0, math.log10(times))
        shown = f"{times:,.0f}" if times >= 10 else f"{times:.2f}"
        label = escape(name.replace("`", ""))
        shapes += [
            f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{label}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="17" fill="#2a6fb0"/>',
            f'<text x="{LABELS + length + 6:.0f}" y="{y + 13}">{shown}×</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + ROW}"'
            ' font-family="sans-serif" font-size="12">',
            *shapes,
            "</svg>\n",
        ]
    )
