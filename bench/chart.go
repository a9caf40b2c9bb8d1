package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws each row's median beside its baseline's, as SVG. Each pair has a scale of its own.
func chart(rows []row) string {
	const (
		width, labelWidth, barWidth = 760, 250, 320
		rowHeight, barHeight, top   = 48, 16, 40
	)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="22" font-weight="bold">Median time; shorter is faster. Each pair is drawn to its own scale.</text>
`, width, top+rowHeight*len(rows))
	for i, r := range rows {
		y := top + i*rowHeight
		longest := max(r.paddock.percentile(50), r.baseline.percentile(50)).Seconds()
		fmt.Fprintf(&svg, "<text x=\"10\" y=\"%d\">%s</text>\n", y+barHeight+4, html.EscapeString(r.name))
		bar := func(y int, colour, name string, s samples) {
			median := s.percentile(50).Seconds()
			length := barWidth * median / longest
			fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=%q/>\n", labelWidth, y, length, barHeight, colour)
			fmt.Fprintf(&svg, "<text x=\"%.1f\" y=\"%d\">%.0f ms, %s</text>\n", labelWidth+length+6, y+barHeight-4, median*1000, html.EscapeString(name))
		}
		bar(y, "#1f7a4d", "Paddock", r.paddock)
		bar(y+barHeight+2, "#aab", r.against, r.baseline)
	}
	return svg.String() + "</svg>\n"
}
