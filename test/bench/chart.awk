# Draws the benchmark's table as SVG: a bar for each row that has a peer, on a log scale.
#
#   awk -f chart.awk table.md >chart.svg

BEGIN {
    FS = " *\\| *"
    LABELS = 400; PLOT = 400; MARGIN = 100; TOP = 76; STEP = 18
    low = 0.5; high = 4
}

# A table's head says which column to draw, if any.
$2 == "Work" {
    for (column = NF; column && $column != "Peer / rterun"; column--) {}
    next
}

!/^\|/ { column = 0 }

column && ($column ~ /^[0-9]/ || $(NF - 1) ~ /failed/) {
    title[++rows] = $2
    sub(/ \(floor:.*\)/, "", title[rows])
    gsub(/&/, "\\&amp;", title[rows])
    gsub(/</, "\\&lt;", title[rows])
    failed[rows] = $column == ""
    gain[rows] = failed[rows] ? 1 : $column > 0 ? $column + 0 : 0.005
    while (gain[rows] < low) low /= 2
    while (gain[rows] > high) high *= 2
}

function x(ratio) { return LABELS + MARGIN + PLOT * log(ratio / low) / log(high / low) }

function text(at, y, anchor, class, words) {
    printf "<text x='%.1f' y='%d' text-anchor='%s' class='%s'>%s</text>\n", at, y, anchor, class, words
}

function rectangle(from, to, y, tall, class) {
    printf "<rect x='%.1f' y='%d' width='%.1f' height='%d' class='%s'/>\n",
        from < to ? from : to, y, from < to ? to - from : from - to, tall, class
}

function rule(ratio) {
    rectangle(x(ratio) - 0.5, x(ratio) + 0.5, TOP - 4, rows * STEP + 8,
              ratio == 1 || ratio == 2 ? "ink" : "grid")
    text(x(ratio), TOP - 10, "middle", "ink", ratio "x")
    text(x(ratio), TOP + rows * STEP + 18, "middle", "ink", ratio "x")
}

function bar(row, y,    lost, class) {
    lost = failed[row] || gain[row] < 1
    class = lost ? "lost" : gain[row] < 2 ? "ahead" : "twice"
    text(LABELS, y + 13, "end", lost ? "lost" : "ink", title[row])
    rectangle(x(1), x(gain[row]), y + 3, STEP - 6, class)
    if (lost)
        text(x(gain[row]) - 5, y + 13, "end", "lost",
             failed[row] ? "failed" : sprintf("behind: %.2f", gain[row]))
    else
        text(x(gain[row]) + 5, y + 13, "start", "ink halo", sprintf("%.2f", gain[row]))
}

END {
    width = LABELS + MARGIN + PLOT + 60
    height = TOP + rows * STEP + 32
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'",
        width, height, width, height
    print " font-family='sans-serif' font-size='12'>"
    # With a background of its own it is legible whether or not the page follows the reader's scheme.
    print "<style>.page{fill:#fff}.ink{fill:#1f2328}.grid{fill:#d8dee4}.twice{fill:#0969da}" \
        ".ahead{fill:#80b4f0}.lost{fill:#c2410c}.halo{stroke:#fff;stroke-width:4;paint-order:stroke}" \
        "@media(prefers-color-scheme:dark){.page{fill:#0d1117}.ink{fill:#e6edf3}.grid{fill:#30363d}" \
        ".twice{fill:#58a6ff}.ahead{fill:#2a5d9c}.lost{fill:#fb923c}.halo{stroke:#0d1117}}</style>"
    rectangle(0, width, 0, height, "page")
    text(width / 2, 24, "middle", "ink", "The fastest peer's figure divided by rterun's, on a log scale")
    text(width / 2, 42, "middle", "ink", "Left of 1x, rterun is behind. Rows with no peer are left out.")
    for (ratio = low; ratio <= high; ratio *= 2) rule(ratio)
    for (row = 1; row <= rows; row++) bar(row, TOP + (row - 1) * STEP)
    print "</svg>"
}
