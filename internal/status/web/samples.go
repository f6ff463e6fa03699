package web

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics collects one archive's samples, and adds binlogd's prefix to their names.
type metrics struct {
	out chan<- prometheus.Metric
	// name is the archive's, and empty outside a fleet.
	name string
}

func (m metrics) flag(name, help string, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	m.gauge(name, help, value, labels...)
}

// timestamp omits an unknown time, which as zero would read as 1970.
func (m metrics) timestamp(name, help string, t time.Time) {
	if !t.IsZero() {
		m.gauge(name+"_timestamp_seconds", help, float64(t.UnixMicro())/1e6)
	}
}

func (m metrics) gauge(name, help string, value float64, labels ...string) {
	m.send(prometheus.GaugeValue, name, help, value, labels)
}

func (m metrics) counter(name, help string, value int64, labels ...string) {
	m.send(prometheus.CounterValue, name+"_total", help, float64(value), labels)
}

// send takes labels as alternating names and values.
func (m metrics) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	named := prometheus.Labels{}
	if m.name != "" {
		named["archive"] = m.name
	}
	for pair := range slices.Chunk(labels, 2) {
		text := pair[1]
		if len(text) > maxLabelSize {
			text = text[:maxLabelSize] + "…"
		}
		named[pair[0]] = strings.ToValidUTF8(text, "\ufffd") // the library accepts nothing else
	}
	m.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("binlogd_"+name, help, nil, named), kind, value)
}
