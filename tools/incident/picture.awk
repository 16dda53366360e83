# Draws a command line and its table of `cgtally blame` as a terminal would show them, in SVG.
# It counts bytes, so run it with LC_ALL=C.
BEGIN { cell = 8.4; line = 19; margin = 16 }

{ lines[NR] = $0 }

function cells(text) {
    gsub(/[\200-\277]/, "", text)
    return length(text)
}

function draw(text, y,    colour, bar, plain) {
    colour = text ~ /\(throttled\)/ ? "#e3b341" : text ~ /\(self\)/ ? "#39c5cf" : \
        text ~ /\(idle\)/ ? "#56d364" : text ~ /\(unknown\)| more / ? "#6e7681" : "#f85149"
    bar = gsub(/█/, "", text)
    if (bar)
        printf "<rect x='%g' y='%d' width='%g' height='13' fill='%s'/>\n",
            margin + cells(text) * cell, y - 11, bar * cell, colour
    sub(/ +$/, "", text)
    if (text == "")
        return
    plain = text
    gsub(/&/, "\\&amp;", plain)
    gsub(/</, "\\&lt;", plain)
    gsub(/ /, "\302\240", plain)
    printf "<text x='%d' y='%d' textLength='%g'%s>%s</text>\n", margin, y, cells(text) * cell,
        text ~ /^[\/$]/ ? " font-weight='bold' fill='#fff'" : \
        text ~ /^(├|└)/ ? "" : " fill='#9198a1'", plain
}

END {
    for (count = NR; lines[count] == ""; count--)
        continue
    for (i = 1; i <= count; i++)
        if (cells(lines[i]) > widest)
            widest = cells(lines[i])
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' fill='#d1d7e0' " \
        "font-family='DejaVu Sans Mono, Menlo, Consolas, monospace' font-size='14'>\n" \
        "<rect width='100%%' height='100%%' rx='6' fill='#151b23'/>\n",
        widest * cell + 2 * margin, count * line + 2 * margin
    for (i = 1; i <= count; i++)
        draw(lines[i], margin + i * line - 5)
    print "</svg>"
}
