package web

import "github.com/binlogd/binlogd/internal/status"

func (m metrics) cold(c *status.Cold) {
	if c == nil {
		return
	}
	m.flag("cold_hindered", "Whether compressing, uploading, freeing or following the bucket is failing.", len(c.Faults) > 0)
	if b := c.Bucket; b != nil {
		m.gauge("bucket_files", "Binlog files in the bucket.", float64(b.Files))
		m.gauge("bucket_bytes", "Size of their objects.", float64(b.Bytes))
		m.gauge("bucket_lag_bytes", "What the archive has after the bucket's end.", float64(b.LagBytes))
		m.gauge("bucket_lag_seconds", "Age of the oldest transaction after the bucket's end.", b.LagSeconds)
		m.timestamp("bucket_last_contact", "The last time that the bucket's head was written or read.", b.LastContact)
		m.counter("bucket_reads", "Ranges of objects fetched for readers.", b.Reads)
		m.counter("bucket_read_bytes", "Bytes of those ranges.", b.ReadBytes)
	}
}
