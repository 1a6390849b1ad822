"""Draws the output of some commands as a terminal, in SVG."""

from html import escape

CELL_WIDTH, LINE_HEIGHT, MARGIN = 7.8, 17, 14


def terminal(sessions):
    """Takes (command, output) pairs."""
    lines = [line for command, output in sessions for line in (f"$ {command}", *output.splitlines(), "")][:-1]
    width = round(max(map(len, lines)) * CELL_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    texts = (
        f'<text x="{MARGIN}" y="{MARGIN + 13 + number * LINE_HEIGHT}" '
        f'fill="{"#7ee787" if line.startswith("$ ") else "#e6edf3"}">{escape(line, quote=False)}</text>\n'
        for number, line in enumerate(lines)
        if line
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13" xml:space="preserve">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="#161b22"/>\n{"".join(texts)}</svg>\n'
    )
