package web

import (
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/binlogd/binlogd/binlogstore"
	"github.com/binlogd/binlogd/internal/printable"
	"github.com/binlogd/binlogd/internal/status"
)

var (
	//go:embed page/page.css page/refresh.js
	assets embed.FS
	//go:embed page/page.html
	pageText string

	pageTemplate = template.Must(template.New("").Funcs(template.FuncMap{
		"line":    printable.Line,
		"percent": func(percent float64) string { return fmt.Sprintf("%.2f%%", percent) },
		"letter":  func(i int) string { return string(rune('A' + i%26)) },
		"pieces":  pieces,
		"row":     func(row int) int { return row * markHeight },
		"stamp":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"storage": func(s binlogstore.Storage) string { return storageLabels[s] },
	}).Parse(pageText))
)

// markHeight is that of a row of marks, in pixels.
const markHeight = 22

var storageLabels = map[binlogstore.Storage]string{
	binlogstore.StoragePlain: "on disk", binlogstore.StorageCompressed: "on disk, compressed", binlogstore.StorageBucket: "only in the bucket",
}

// A piece is a part of a line. One that IsTime is not to be broken.
type piece struct {
	Text   string
	IsTime bool
}

var timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

func pieces(text string) (all []piece) {
	text, done := printable.Line(text), 0
	for _, match := range timePattern.FindAllStringIndex(text, -1) {
		all, done = append(all, piece{text[done:match[0]], false}, piece{text[match[0]:match[1]], true}), match[1]
	}
	return append(all, piece{text[done:], false})
}

// pagePolicy is a second defense, after the template's escaping, against text that clients send.
const pagePolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'"

type page struct {
	status.Report
	Timeline status.Timeline
	Sections sections
}

func pageHandler(monitor Monitor) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		window, err := parseWindow(request.URL.Query())
		if err != nil {
			http.Error(w, "give from and to as in 2026-12-25T17:15:00Z, or last as in 24h", http.StatusBadRequest)
			return
		}
		r := monitor.Report()
		writePage(w, "archive", page{r, monitor.Timeline(request.Context(), r, window), r.Sections()})
	}
}

func parseWindow(query url.Values) (w status.Window, err error) {
	for name, t := range map[string]*time.Time{"from": &w.From, "to": &w.To} {
		if query.Has(name) && err == nil {
			*t, err = time.Parse(time.RFC3339, query.Get(name))
			*t = t.UTC()
		}
	}
	if query.Has("last") && err == nil {
		w.Last, err = time.ParseDuration(query.Get("last"))
	}
	return w, err
}

func writePage(w http.ResponseWriter, name string, content any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	_ = pageTemplate.ExecuteTemplate(w, name, content) // fails only if the client disconnects
}

// MarksHeight returns the pixels that the rows of marks take.
func (p page) MarksHeight() (height int) {
	for _, mark := range p.Timeline.Marks {
		height = max(height, (mark.Row+1)*markHeight)
	}
	return height
}

// Storages lists the kinds of storage that the timeline shows.
func (p page) Storages() (storages []binlogstore.Storage) {
	for _, band := range p.Timeline.Bands {
		if !slices.Contains(storages, band.Storage) {
			storages = append(storages, band.Storage)
		}
	}
	return storages
}

type sections []status.Section

func (all sections) Named(titles ...string) sections {
	return slices.DeleteFunc(slices.Clone(all), func(s status.Section) bool { return !slices.Contains(titles, s.Title) })
}

func (all sections) Without(titles ...string) sections {
	return slices.DeleteFunc(slices.Clone(all), func(s status.Section) bool { return slices.Contains(titles, s.Title) })
}
